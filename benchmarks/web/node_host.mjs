// Answers each line of standard input, which names a module, its function and an argument, with a line of JSON.

const { process } = /** @type {any} */ (globalThis);
const { createInterface } = await import(String("node:readline"));

for await (const line of createInterface({ input: process.stdin })) {
  const { module, name, argument } = JSON.parse(line);
  const answer = await import(module)
    .then((functions) => functions[name](argument))
    .then(
      (result) => ({ result }),
      (error) => ({ error: `${error.code ?? error.stack}: ${error.message}` }),
    );
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}

export {};
