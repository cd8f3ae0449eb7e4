// Actions on chosen messages, or on a whole queue where ids is null.
import {call, newKey, queuePath} from './api.js';
import {ask, destination, field, input, typedName} from './dialog.js';
import {h, save} from './dom.js';
import {count, plural, shortName} from './format.js';

const batch = 2000, maxRefusals = 100, maxImport = 256 << 20;
const amount = (queue, ids) => ids ? plural(ids.length) : queue.messages === 1 ? '1 message' : `all ${plural(queue.messages)}`;
const passedOver = n => n > 0 ? ` ${count(n)} had left the queue, or a receiver holds them.` : '';

// Each request is one commit on the server, so a message is in one place or the other whenever this stops.
// The total is fixed first, since replayed messages may fail and come back. A replay has many destinations, so it
// halves a refused batch to find the message at fault, and goes on past that.
async function relocate(queue, ids, to, verb, {progress, signal}) {
  const total = ids?.length ?? queue.messages, path = rest => queuePath(queue.name, rest);
  let moved = 0, seen = 0, refused = 0, refusal, after, max = batch;
  try {
    while (seen < total && !signal.aborted) {
      progress(seen, total, `${count(seen)} of ${count(total)}`);
      max = ids ? 1 : Math.min(max, batch, total - seen);
      try {
        const answer = await call('POST', path('/move'), {query: ids ? {to, at: ids[seen]} : {to, after, max}});
        if (!ids && !answer.moved) break;
        [moved, seen, max] = [moved + answer.moved, seen + Math.max(1, answer.moved), max * 2];
      } catch (error) {
        if (to || ![400, 403, 404, 507].includes(error.status) || refused === maxRefusals) throw error;
        if (max === 1) {
          [refused, refusal, seen] = [refused + 1, refusal ?? error, seen + 1];
          if (!ids) after = (await call('GET', path('/summaries'), {query: {after, max}})).next ?? after;
        }
        max = Math.ceil(max / 2);
      }
    }
  } catch (error) {
    throw new Error(`${error.message} ${verb} ${plural(moved)} before that; none was lost.`);
  }
  if (refused) throw new Error(`${verb} ${plural(moved)}, and left ${count(refused)} here. ${refusal.message}`);
  return `${verb} ${plural(moved)}.` + (signal.aborted ? ' The rest stay.' : passedOver(total - moved));
}

export function move(queue, ids) {
  const to = destination('', `A local queue, a subqueue such as ${shortName(queue.system ? 'orders' : queue.name).split(';')[0]};later, or a format name.`);
  return ask({
    title: `Move ${amount(queue, ids)}`, verb: 'Move',
    content: [to.element, h('p.dim', 'Within a queue and its subqueues, a message keeps its id. Anywhere else it is sent anew, in the commit that removes it here.')],
    run: task => relocate(queue, ids, to.control.value.trim(), 'Moved', task),
  });
}

export const replay = (queue, ids) => ask({
  title: `Replay ${amount(queue, ids)}`, verb: 'Replay',
  content: h('p', queue.system || /;journal$/i.test(queue.name)
    ? 'Each message is sent to its original destination with a new id and fresh timers, in the commit that removes it here. Mend the cause first, or it fails again.'
    : `Each message goes back to ${shortName(queue.name).split(';')[0]}.`),
  run: task => relocate(queue, ids, '', 'Replayed', task),
});

export const remove = (queue, ids) => ask({
  title: `Delete ${plural(ids.length)}?`, verb: 'Delete', danger: true,
  content: h('p', 'This cannot be undone. A deleted message counts as received, for its sender and for the queue’s journal.'),
  async run() {
    const {removed} = await call('POST', queuePath(queue.name, '/remove'), {json: {lookup_ids: ids}});
    return `Deleted ${plural(removed)}.` + passedOver(ids.length - removed);
  },
});

export const purge = queue => ask({
  title: `Purge ${shortName(queue.name)}?`, verb: 'Purge', danger: true,
  content: [h('p', `This removes every message that no receiver holds, and cannot be undone. The queue has ${plural(queue.messages)}.`), typedName(shortName(queue.name))],
  run: async () => `Purged ${plural((await call('POST', queuePath(queue.name, '/purge'))).removed)}.`,
});

async function* pages(queue, ids) {
  const peek = async query => (await call('GET', queuePath(queue.name, '/messages'), {query})).messages;
  if (ids) {
    for (const at of ids) yield peek({at});
    return;
  }
  const [last] = await peek({last: true}); // a busy queue has no other end
  for (let after; last;) {
    const messages = (await peek({after, max: batch, max_bytes: 8 << 20})).filter(m => BigInt(m.lookup_id) <= BigInt(last.lookup_id));
    if (!messages.length) return;
    yield messages;
    after = messages.at(-1).lookup_id;
  }
}

export const exportMessages = (queue, ids) => ask({
  title: `Export ${amount(queue, ids)}`, verb: 'Export',
  content: h('p', 'The file has one JSON message to a line, with every body in the clear. The messages stay in the queue.'),
  async run({progress, signal}) {
    const parts = [], total = ids?.length ?? queue.messages;
    let done = 0;
    for await (const messages of pages(queue, ids)) {
      if (signal.aborted) return 'Cancelled the export.';
      parts.push(new Blob(messages.map(m => JSON.stringify(m) + '\n')));
      progress(done += messages.length, total, `${count(done)} of ${count(total)}`);
    }
    save(`${shortName(queue.name)}.jsonl`, parts);
    return `Exported ${plural(done)}.` + passedOver(total - done);
  },
});

async function readText(file) {
  if (file.size > maxImport) throw new Error('The console imports up to 256 MiB. Use msmq send for a larger file.');
  const bytes = new Uint8Array(await file.arrayBuffer()), encoding = bytes[0] === 0xff ? 'utf-16le' : 'utf-8'; // as PowerShell saves it
  try {
    return new TextDecoder(encoding, {fatal: true}).decode(bytes);
  } catch {
    throw new Error('The file is neither UTF-8 nor UTF-16 text.');
  }
}

export function importMessages(queue) {
  const file = input('file', {type: 'file', required: true}), key = newKey();
  return ask({
    title: `Import into ${shortName(queue.name)}`, verb: 'Import',
    content: field('File', file, 'One JSON message to a line, as an export has them. All are queued, with new ids, or none.'),
    async run({progress, signal}) {
      progress(0, 2, 'Reading…');
      const body = await readText(file.files[0]);
      if (signal.aborted) return 'Cancelled the import.';
      progress(1, 2, 'Sending…');
      return `Imported ${plural((await call('POST', queuePath(queue.name, '/messages'), {body, key, query: {import: true}})).ids.length)}.`;
    },
  });
}
