import {now} from './api.js';

const whole = new Intl.NumberFormat('en'), brief = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1});
const stamp = new Intl.DateTimeFormat('sv', {dateStyle: 'short', timeStyle: 'medium'}); // ISO order, in local time

export const count = (n = 0) => whole.format(n);
export const compact = n => brief.format(n);
export const plural = (n, noun = 'message') => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const time = text => stamp.format(new Date(text));
export const secondsSince = text => text ? Math.max(0, (now() - Date.parse(text)) / 1000) : 0;
export const age = text => text ? duration(secondsSince(text)) : '–';
export const shortName = name => name.replace(/^(\.\\)?private\$\\/i, '');

export function size(bytes = 0) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB` : `${bytes} B`;
}

export function duration(seconds) {
  const [unit, name] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([unit]) => seconds >= 2 * unit) ?? [1, 's'];
  return `${Math.floor(seconds / unit)} ${name}`;
}

export const fromBase64 = (text = '') => Uint8Array.from(atob(text), c => c.charCodeAt(0));

export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 8) {
    const row = [...bytes.subarray(at, at + 8)];
    const hex = row.map(b => b.toString(16).padStart(2, '0')).join(' ');
    lines.push(`${at.toString(16).padStart(6, '0')}  ${hex.padEnd(23)}  ${row.map(b => b > 31 && b < 127 ? String.fromCharCode(b) : '.').join('')}`);
  }
  return lines.join('\n');
}

const margin = depth => '\n' + '  '.repeat(Math.max(0, Math.min(depth, 24)));

// indentJSON changes white space alone: parsing and printing would round 64-bit numbers.
export function indentJSON(text) {
  let depth = 0;
  return text.replace(/"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, token => {
    if (token === '{' || token === '[') return token + margin(++depth);
    if (token === '}' || token === ']') return margin(--depth) + token;
    return token === ',' ? token + margin(depth) : token === ':' ? ': ' : token.trim();
  });
}

// indentXML breaks the line between tags that touch, unless the sender laid the document out.
export function indentXML(text) {
  if (/>\s*\n[ \t]+<|<!\[CDATA\[/.test(text)) return text;
  let depth = 0;
  return text.trim().split(/(?<=>)(?:\r?\n)?(?=<)/).map(part => {
    if (part.startsWith('</')) return margin(--depth) + part;
    return margin(/^<[?!]|<\/|\/>$/.test(part) ? depth : depth++) + part;
  }).join('').slice(1);
}
