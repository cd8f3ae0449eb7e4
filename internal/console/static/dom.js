// Every node is made here, and every string becomes a text node.

// Control characters and those that reorder text could disguise a label, so they are spelled out.
const unseen = /[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const visible = text => String(text).replace(unseen, c => '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));

const nodes = children => children.flat(Infinity).filter(c => c || c === 0).map(c => c instanceof Node ? c : visible(c));

// fill replaces an element's children. It leaves out those that are false, null or undefined.
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

// update is fill for live parts: it leaves unchanged content alone, with its focus and selection.
export function update(element, ...children) {
  const fresh = fill(element.cloneNode(), children);
  if (fresh.isEqualNode(element)) return;
  const controls = () => [...element.querySelectorAll('a, button, input')];
  const focused = element.contains(document.activeElement) ? controls().indexOf(document.activeElement) : -1;
  element.replaceChildren(...fresh.childNodes);
  controls()[focused]?.focus();
}

// h makes an element from "tag.class.class", optional properties, and children.
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export const icon = d => svg('svg', {class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': true}, svg('path', {d}));
export const button = (text, onclick, kind = 'plain') => h(`button.${kind}`, {type: 'button', onclick}, text);
export const badge = (text, tone = 'quiet') => h(`span.badge.${tone}`, text);
export const empty = (title, ...hint) => h('div.empty', h('strong', title), h('p', hint));
export const problem = error => h('p.note.bad', {role: 'alert'}, error.message);
export const heading = (title, about, ...actions) => h('header', h('div', h('h1', {tabIndex: -1}, title), h('div.about', about)), h('div.actions', actions));
export const link = (view, argument, text) => h('a', {href: address(view, argument)}, text);
export const address = (view, argument) => `#/${view}/${encodeURIComponent(argument.toWellFormed())}`;
export const facts = pairs => h('dl', pairs.map(([name, value]) => [h('dt', name), h('dd', value)]));

export function save(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, {type: 'application/octet-stream'}));
  h('a', {href, download: name.replace(/[^\p{L}\p{N}.-]+/gu, '_')}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
