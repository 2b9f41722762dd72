const SENTENCES = [
  "Simmer the lentils with onion and cumin for a quick supper.",
  "The night train to Vienna leaves from platform nine.",
  "Water the tomato plants early, before the sun is high.",
  "Our goalkeeper saved two penalties in the final.",
  "The central bank left interest rates unchanged.",
  "A puppy needs several short walks every day.",
  "Restart the router if the connection keeps dropping.",
  "Heavy snow is expected in the mountains by Friday.",
  "She practises the cello for an hour each morning.",
  "Rest and plenty of fluids help with a fever.",
  "The telescope found water vapour around a distant planet.",
  "Bake the bread until the crust sounds hollow.",
  "Your passport must be valid for six more months.",
  "The museum's new wing shows Dutch landscapes.",
  "Check the tyre pressure before a long drive.",
  "A compiler turns source code into machine instructions.",
];
const SHOWN = 5;
const MOST_TOKENS = 256;

/**
 * BERT's uncased tokens: each word becomes the longest pieces that the vocabulary has.
 * @param {string} text
 * @param {Map<string, number>} vocabulary
 */
function tokensOf(text, vocabulary) {
  const plain = text
    .normalize("NFD")
    .replace(/\p{Mn}/gu, "")
    .toLowerCase();
  const piecesOf = (/** @type {string} */ word) => {
    const pieces = [];
    for (let start = 0, end = word.length; start < word.length; ) {
      const piece = (start > 0 ? "##" : "") + word.slice(start, end);
      if (vocabulary.has(piece)) {
        pieces.push(piece);
        [start, end] = [end, word.length];
      } else if (--end === start) return ["[UNK]"];
    }
    return pieces;
  };
  const pieces = (plain.match(/\p{Script=Han}|[^\s\p{P}\p{S}\p{Script=Han}]{1,100}|\S/gu) ?? []).flatMap(piecesOf);
  return ["[CLS]", ...pieces.slice(0, MOST_TOKENS - 2), "[SEP]"].map((piece) => vocabulary.get(piece) ?? 0);
}

/**
 * For each row of tokens, the mean of their states, with length 1.
 * @param {(feeds: object) => Promise<any>} run
 * @param {number[][]} rows
 */
async function embed(run, rows) {
  const length = Math.max(...rows.map((row) => row.length));
  const padded = (/** @type {(token: number) => number} */ value) => ({
    data: rows.flatMap((row) => Array.from({ length }, (_, k) => (k < row.length ? value(row[k]) : 0))),
    dims: [rows.length, length],
  });
  const feeds = {
    input_ids: padded((token) => token),
    attention_mask: padded(() => 1),
    token_type_ids: padded(() => 0),
  };
  const { data, dims } = await run(feeds);
  const width = dims[2];
  return rows.map((row, number) => {
    const sum = new Float32Array(width);
    for (let k = 0; k < row.length * width; ++k) sum[k % width] += data[number * length * width + k];
    const size = Math.hypot(...sum);
    return sum.map((value) => value / size);
  });
}

/**
 * @param {(feeds: object) => Promise<any>} run
 * @param {HTMLInputElement} query
 * @param {HTMLElement} matches
 */
export async function openSearch(run, query, matches) {
  const lines = (await (await fetch(new URL("packages/vocab.txt", import.meta.url))).text()).split(/\r?\n/);
  const vocabulary = new Map(lines.map((piece, token) => [piece, token]));
  const known = await embed(
    run,
    SENTENCES.map((sentence) => tokensOf(sentence, vocabulary)),
  );

  const cell = (/** @type {string} */ textContent) => Object.assign(document.createElement("span"), { textContent });
  let isBusy = false;
  // Typing may outrun the model, so only the latest text is searched for.
  const search = async () => {
    if (isBusy) return;
    const text = query.value;
    isBusy = true;
    const [wanted] = await embed(run, [tokensOf(text, vocabulary)]).finally(() => {
      isBusy = false;
    });
    const scored = SENTENCES.map((sentence, k) => ({
      sentence,
      score: known[k].reduce((sum, x, j) => sum + x * wanted[j], 0),
    }));
    const items = scored
      .sort((a, b) => b.score - a.score)
      .slice(0, SHOWN)
      .map(({ sentence, score }) => {
        const item = document.createElement("li");
        item.append(cell(score.toFixed(2)), cell(sentence));
        return item;
      });
    matches.replaceChildren(...items);
    if (query.value !== text) await search();
  };
  query.oninput = search;
  await search();
}
