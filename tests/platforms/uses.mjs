// What applications do with a package's module. Each gives what it saw, for test_web.py to judge.

const image = (/** @type {number} */ batch) => ({
  data: new Float32Array(64 * batch).fill(0.25),
  dims: [batch, 1, 8, 8],
});

/** @param {() => unknown} action */
async function failureOf(action) {
  try {
    await action();
    return "nothing failed";
  } catch (/** @type {any} */ error) {
    return `${error.name} ${error.code}: ${error.message}`;
  }
}

/** @param {string} entry */
export async function describe(entry) {
  /** @type {{loaded: number, total: number}[]} */
  const progress = [];
  const session = await (await import(entry)).createSession({ threads: 2, onProgress: progress.push.bind(progress) });
  const { inputMetadata, outputNames, threads } = session;
  await session.release();
  return {
    progress,
    inputMetadata,
    outputNames,
    threads,
    afterRelease: await failureOf(() => session.run({ image: image(1) })),
  };
}

/** @param {string} entry */
export async function misuse(entry) {
  const { createSession, createGenerator, Tensor } = await import(entry);
  const session = await createSession({ threads: 1 });
  const failures = [
    await failureOf(() => session.run({})),
    await failureOf(() => session.run({ image: image(1), other: image(1) })),
    await failureOf(() => session.run({ image: image(1) }, ["other"])),
    await failureOf(() => session.run({ image: { data: new Float64Array(64), dims: [1, 1, 8, 8] } })),
    await failureOf(() => session.run({ image: { data: new Float32Array(63), dims: [1, 1, 8, 8] } })),
    await failureOf(() => session.run({ image: { data: new Float32Array(63), dims: [1, 1, 9, 7] } })),
    await failureOf(() => new Tensor("int32", [1, 2 ** 40])),
    await failureOf(() => session.rewind(1.5)),
    await failureOf(() => session.setSeed("7")),
    await failureOf(() => createGenerator()),
  ];
  const { probabilities } = await session.run({ image: new Tensor("float32", Array(64).fill(0), [1, 1, 8, 8]) });
  await session.release();
  return { failures, dims: probabilities.dims };
}

/** @param {string} entry */
export async function runAtOnce(entry) {
  const session = await (await import(entry)).createSession({ threads: 2 });
  const runAndSpoil = (/** @type {number} */ batch) => {
    const feed = image(batch);
    const outputs = session.run({ image: feed });
    feed.data.fill(1);
    return outputs;
  };
  const results = await Promise.all([300, 1, 0, 7].map(runAndSpoil));
  await session.release();
  return results.map(({ probabilities }) => ({ dims: probabilities.dims, last: [...probabilities.data.slice(-10)] }));
}

/** @param {string} entry */
export const load = (entry) => failureOf(async () => (await (await import(entry)).createSession()).release());

/** @param {string} entry */
export async function keepState(entry) {
  const session = await (await import(entry)).createSession({ threads: 1 });
  const append = async (/** @type {number[]} */ x) => {
    const { y } = await session.run({ x: { data: x, dims: [x.length] } });
    return [session.length, y.data[0]];
  };
  const seen = [await append([1, 2, 3]), await append([4])];
  await session.rewind(1);
  seen.push(await append([10, 20]));
  await session.reset();
  seen.push(await append([5]));
  await session.release();
  return seen;
}

/** @param {{entry: string, prompts: number[][]}} request */
export async function generate({ entry, prompts }) {
  const generator = await (await import(entry)).createGenerator({ threads: 2, slots: 2, chunk: 16 });
  const rows = await generator.generate(prompts, { maxNewTokens: 6 });
  const streamed = [];
  for await (const [, token] of generator.stream([prompts[0]], { maxNewTokens: 60 }))
    if (streamed.push(token) === 3) break;
  const draw = (/** @type {number} */ seed) =>
    generator.generate([prompts[0]], { maxNewTokens: 8, temperature: 5, topK: 40, seed });
  const draws = [await draw(1), await draw(1), await draw(2)];
  const failure = await failureOf(() => generator.generate([[generator.vocabulary]]));
  for await (const _ of generator.stream([prompts[0]], { maxNewTokens: 60n })) {
    await generator.release();
    break;
  }
  return { rows, streamed, draws, failure };
}
