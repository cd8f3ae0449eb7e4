// One message: its decoded body, headers, properties and bytes.
import {sentence} from './api.js';
import {badge, button, facts, fill, h, save} from './dom.js';
import {count, duration, fromBase64, hexDump, indentJSON, indentXML, size, time} from './format.js';

const maxText = 100_000, maxBytes = 8192;
export const maxHeaders = 1000;
const formatNames = {bytes: 'Bytes', text: 'Text', xml: 'XML', activex: 'ActiveX', binary: 'BinaryFormatter', wcf: 'WCF'};

const advice = {
  nack_bad_dst_q: 'Create the queue, or move the message to the right one.',
  nack_reach_queue_timeout: 'Check that the destination can be reached, then replay.',
  nack_receive_timeout: 'Check that a receiver is running, then replay.',
  nack_q_exceed_quota: 'Drain the queue or raise its quota, then replay.',
  nack_access_denied: 'Check the queue’s permissions, then replay.',
  nack_bad_signature: 'Check that the destination trusts the sender’s certificate.',
  nack_bad_encryption: 'Check the exchange key, and the queue’s privacy setting.',
  nack_not_transactional_q: 'A replay to a local queue makes the message fit it.',
  nack_not_transactional_msg: 'A replay to a local queue makes the message fit it.',
};

const cut = (shown, all, unit) => all > shown && h('p.note.warn', `These are the first ${count(shown)} of ${count(all)} ${unit}. An export has all.`);

function coloured(text, pattern) {
  return text.split(pattern).map((part, i) => i % 2 ? h('span.token', part) : part);
}

function bodyTab({message, decoded, decode_error: error}) {
  if (message.sealed) return h('p.note.warn', 'The body is still encrypted, so it cannot be read or sent again.');
  if (!message.body_base64) return h('p.dim', 'The body is empty.');
  const whole = decoded.text ?? message.text, note = error && h('p.note.warn', sentence(error));
  if (whole === undefined) return [note, bytesOf(message.body_base64)];
  const text = whole.slice(0, maxText);
  let content = text;
  if (/^\s*(\{\s*"|\[\s*[{"\d])/.test(text) && isJSON(whole)) content = coloured(indentJSON(text), /("(?<=^ *")(?:[^"\\\n]|\\.)*"(?=:))/m);
  else if (/^\s*</.test(text) && ['xml', 'wcf'].includes(decoded.format)) content = coloured(indentXML(text), /(<[^<>]*>)/);
  return [note, decoded.via && h('p.dim', `Via ${decoded.via}`), h('pre', {tabIndex: 0}, content), cut(maxText, whole.length, 'characters')];
}

function isJSON(text) {
  try {
    return Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

function bytesOf(base64) {
  const bytes = fromBase64(base64);
  return [h('pre', {tabIndex: 0}, hexDump(bytes.subarray(0, maxBytes)) || 'No bytes.'), cut(maxBytes, bytes.length, 'bytes')];
}

const headersTab = pairs => [
  h('div.stacked', facts(pairs.slice(0, maxHeaders).map(pair => [pair.key, pair.null ? h('i', 'null') : pair.value]))), cut(maxHeaders, pairs.length, 'headers'),
];

function propertiesTab({message}) {
  const show = (name, value) => name.endsWith('_time') ? time(value) : name.startsWith('time_to') ? duration(Math.max(0, value)) : value === true ? 'yes' : String(value);
  return facts(Object.entries(message).filter(([name]) => !/^text$|_base64$/.test(name))
    .map(([name, value]) => [sentence(name.replaceAll('_', ' ')).slice(0, -1), show(name, value)]));
}

let chosenTab = 'Body'; // it lasts from one message to the next

export function detail(described, actions, close) {
  const {message, decoded, headers, reason} = described;
  const tabs = {
    Body: () => bodyTab(described),
    ...headers ? {Headers: () => headersTab(headers.pairs ?? [])}
      : message.extension_base64 && {Extension: () => bytesOf(message.extension_base64)},
    Properties: () => propertiesTab(described),
    Bytes: () => bytesOf(message.body_base64),
  };
  const panel = h('div.panel'), buttons = Object.keys(tabs).map(name => button(name, () => choose(chosenTab = name), 'bare'));
  function choose(name) {
    for (const b of buttons) b.ariaPressed = b.textContent === name;
    fill(panel, tabs[name]());
  }
  choose(chosenTab in tabs ? chosenTab : 'Body');
  return [
    h('div.title', h('h2', message.label || h('span.dim', 'No label')), Object.assign(button('×', close, 'bare.close'), {ariaLabel: 'Close the message'})),
    h('div.badges', badge([formatNames[decoded.format], decoded.type && ` · ${decoded.type}`], 'accent'), headers && badge({nservicebus: 'NServiceBus', rebus: 'Rebus'}[headers.kind], 'violet'),
      badge(message.delivery), badge(size(described.size)), message.encrypted && badge('encrypted', 'good'),
      message.authenticated ? badge('authenticated', 'good') : message.signed && badge('signed, not trusted', 'warn')),
    reason && h(`p.note.${message.class.startsWith('nack') ? 'bad' : 'accent'}`, h('b', sentence(reason)), ' ', advice[message.class], h('br'), `It was sent to ${message.destination ?? 'an unnamed queue'}.`),
    h('div.actions', actions, button('Save body', () => save(`${message.lookup_id}.bin`, [fromBase64(message.body_base64)]))),
    h('div.tabs', buttons), panel,
  ];
}
