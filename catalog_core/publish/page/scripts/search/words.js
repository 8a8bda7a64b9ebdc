// How text is split into words and compared, as in catalog_core/search/query.py.

// Marks that people leave out when they type. Those of other scripts are part of the spelling.
const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]/g;
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };
// Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean need no spaces between words.
const UNSPACED = /^[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\u{20000}-\u{3ffff}]/u;
// On a text's shape. Capitals end a word before one that starts with a capital, but `IDs` is one word.
const WORD_SHAPE = /A+(?=Aaa)|A+[a0]*|[a0]+|u+/g;

const withoutAccents = (text) => text.normalize("NFKD").replace(ACCENTS, "").normalize("NFC");
const lowered = (text) => text.toLowerCase().replace(/[øłđðıæœßς]/g, (letter) => PLAIN_LETTERS[letter]);
const fold = (text) => lowered(withoutAccents(text));

/** What filters compare: `Customer ID`, `customerId` and `customer_id` are the same. */
const squashed = (text) => fold(text).replace(/[\s_-]/g, "");

/** `A` for a capital, `a` another letter, `0` a digit, `u` a letter of an unspaced script, or a space. */
function letterShape(letter) {
  if (!/[\p{L}\p{M}\p{N}]/u.test(letter)) return " ";
  if (UNSPACED.test(letter)) return "u";
  return /\p{Lu}/u.test(letter) ? "A" : /\p{N}/u.test(letter) ? "0" : "a";
}

/** A run of Chinese, say, is one word with a space between its characters. */
function wordsOf(text) {
  if (/^[a-z\d_ .,/-]*$/.test(text)) return text.match(/[a-z\d]+/g) ?? []; // Most names, and far quicker.
  const letters = [...withoutAccents(text)];
  return [...letters.map(letterShape).join("").matchAll(WORD_SHAPE)].map(({ 0: shape, index }) => {
    const word = letters.slice(index, index + shape.length);
    return shape[0] === "u" ? word.join(" ") : lowered(word.join(""));
  });
}
