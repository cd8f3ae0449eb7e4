// Sending a new message, and an edited one.
import {call, newKey, queuePath} from './api.js';
import {ask, checkbox, destination, field, input, select, tick} from './dialog.js';
import {maxHeaders} from './detail.js';
import {h} from './dom.js';
import {shortName} from './format.js';

const formats = {raw: 'As it is', xml: 'String for XmlMessageFormatter', 'xml-document': 'XML document', activex: 'String for ActiveXMessageFormatter'};
const textarea = (value = '') => h('textarea', {name: 'text', rows: 10, spellcheck: false, value});
const priorityInput = value => input('priority', {type: 'number', min: 0, max: 7, required: true, value});

export function send(queue) {
  const to = destination(queue?.name ?? ''), label = input('label'), text = textarea(), file = input('file', {type: 'file'});
  const format = select('format', formats), priority = priorityInput(3), correlation = input('correlation'), response = input('response');
  const delivery = select('delivery', {recoverable: 'Recoverable', express: 'Express', transactional: 'Transactional'}, queue?.transactional && 'transactional');
  const flags = {dead_letter: checkbox('dead_letter', true), journal: checkbox('journal'), sign: checkbox('sign', queue?.authenticate), encrypted: checkbox('encrypted', queue?.privacy === 'required')};
  const key = newKey();
  return ask({
    title: 'Send a message', verb: 'Send',
    content: [
      to.element, field('Label', label), field('Body', text),
      h('div.row', field('Format', format), field('Delivery', delivery), field('Priority', priority)),
      h('div.row', tick(flags.dead_letter, 'Keep if it fails'), tick(flags.journal, 'Journal'), tick(flags.sign, 'Sign'), tick(flags.encrypted, 'Encrypt')),
      h('details', h('summary', 'More'), field('Body from a file', file), h('div.row', field('Correlation id', correlation), field('Response queue', response))),
    ],
    async run() {
      if (file.files[0] && text.value) throw new Error('Give the body as text or as a file, not both.');
      const query = {
        label: label.value, format: format.value, delivery: delivery.value, priority: priority.value,
        correlation_id: correlation.value.trim(), response_queue: response.value.trim(),
        ...Object.fromEntries(Object.entries(flags).map(([name, box]) => [name, box.checked])),
      };
      await call('POST', queuePath(to.control.value.trim(), '/raw'), {query, key, body: file.files[0] ?? text.value});
      return `Queued the message for ${to.control.value}.`;
    },
  });
}

// edited returns a function that gives a control's value only if the user changed it. Controls alter line ends, so
// what was not touched must not be sent.
function edited(control) {
  const before = control.value;
  return () => control.value === before ? undefined : control.value;
}

const base64Of = file => new Promise((resolve, reject) => Object.assign(new FileReader(), {
  onload: event => resolve(event.target.result.split('base64,')[1] ?? ''), onerror: event => reject(event.target.error),
}).readAsDataURL(file));

// resend sends the changes alone. The server applies them to the stored message, which so keeps its encryption.
export function resend(queue, {message, headers, home}) {
  const to = destination(home), label = input('label', {value: message.label ?? ''}), priority = priorityInput(message.priority);
  const text = textarea(message.text), file = input('file', {type: 'file'}), keep = checkbox('keep', /;journal$/i.test(queue.name));
  const values = (headers?.pairs ?? []).slice(0, maxHeaders).map(pair => h('textarea', {name: 'header', rows: 1, value: pair.value}));
  const [newLabel, newText, newPriority, ...newValues] = [label, text, priority, ...values].map(edited), key = newKey();
  const isText = message.text !== undefined || !message.body_base64, crlf = /\r\n/.test(message.text) && !/(?<!\r)\n/.test(message.text);
  return ask({
    title: 'Edit and resend', verb: 'Resend',
    content: [
      to.element, h('div.row.lead', field('Label', label), field('Priority', priority)),
      isText ? field('Body', text) : field('Replace the body with a file', file, 'This body is not text. Without a file it stays as it is.'),
      values.length > 0 && h('details', h('summary', `Headers (${values.length})`), values.map((value, i) => field(headers.pairs[i].key, value))),
      message.encrypted && h('p.note.accent', 'This message was encrypted. It is encrypted again, or it is not sent.'),
      tick(keep, `Keep the original in ${shortName(queue.name)}`),
      h('p.dim', 'Unless it is kept, the original is removed in the commit that queues the new message.'),
    ],
    async run() {
      const json = {
        to: to.control.value.trim(), keep: keep.checked, label: newLabel(), priority: newPriority() && Number(priority.value),
        text: crlf ? newText()?.replaceAll('\n', '\r\n') : newText(), body_base64: file.files[0] && await base64Of(file.files[0]),
      };
      if (newValues.some(value => value() !== undefined)) {
        json.headers = {...headers, pairs: headers.pairs.map((pair, i) => newValues[i]?.() === undefined ? pair : {key: pair.key, value: newValues[i]()})};
      }
      await call('POST', queuePath(queue.name, `/messages/${message.lookup_id}/resend`), {json, key: keep.checked && key});
      return `Queued the message for ${json.to}.`;
    },
  });
}
