// Colouring a query. Whatever is not recognised is left as it is.

const SQL_KEYWORDS = `all and anti as asc asof between by case cast cross desc distinct else end except exclude exists
  filter from full group having ilike in inner intersect is join left like limit not null offset on or order outer over
  partition pivot qualify recursive replace right select semi then union unpivot using values when where window with`;

const SQL_TOKENS = Object.entries({
  comment: /--.*|\/\*[^]*?(?:\*\/|$)/,
  quoted: /"[^"]*"/,
  literal: /'[^']*'|\$\w+|\b\d+(?:\.\d+)?\b/,
  keyword: new RegExp(`\\b(?:${SQL_KEYWORDS.split(/\s+/).join("|")})\\b`),
});
const SQL_TOKEN = new RegExp(SQL_TOKENS.map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"), "gi");

function sqlBlock(query) {
  const pieces = [];
  let done = 0;
  for (const match of query.matchAll(SQL_TOKEN)) {
    const [kind] = SQL_TOKENS.find(([name]) => match.groups[name]);
    pieces.push(query.slice(done, match.index), html("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return html("pre.sql", { tabindex: 0 }, html("code", {}, pieces, query.slice(done)));
}
