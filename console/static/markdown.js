// Markdown as elements. The parser's tokens are used, never its HTML, so any markup in the text stays text.

import { h, still } from "./dom.js";
import MarkdownIt from "./vendor/markdown-it.js";

const MOST_CHARACTERS = 200_000;
const TAGS = new Set("p ul ol li blockquote table thead tbody tr th td strong em s".split(" "));

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // or main.py would be an address

export function markdown(text) {
  const build = () => (text.length > MOST_CHARACTERS ? h("p.words", text) : elements(parser.parse(text, {})));
  return still("div.markdown", text, build);
}

/** Only a web address becomes a link. */
export function link(address, ...label) {
  if (!/^https?:\/\//i.test(address)) return h("span", { title: address }, label);
  return h("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, label);
}

function elements(tokens) {
  const open = [new DocumentFragment()];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting === -1) {
      open.pop();
      continue;
    }
    const node = token.nesting === 1 ? container(token) : leaf(token);
    open.at(-1).append(node);
    if (token.nesting === 1) open.push(node);
  }
  return open[0];
}

function container(token) {
  if (token.type === "link_open") return link(token.attrGet("href"));
  // Below the page's own headings.
  if (token.type === "heading_open") return h(token.tag <= "h2" ? "h4" : "h5");
  return h(TAGS.has(token.tag) ? token.tag : "span", { start: token.attrGet("start") });
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return elements(token.children);
    case "code_inline":
      return h("code", token.content);
    case "code_block":
    case "fence":
      return h("pre.code", token.content.trimEnd());
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag);
    case "image": // loading it would tell its host that the text was read
      return link(token.attrGet("src"), `[image: ${token.content}]`);
    default:
      return token.content;
  }
}
