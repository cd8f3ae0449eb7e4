// Making, changing and deleting a queue.
import {call, queuePath} from './api.js';
import {ask, checkbox, field, input, tick, typedName} from './dialog.js';
import {address, h} from './dom.js';
import {plural, shortName} from './format.js';

function options(queue = {}) {
  const label = input('label', {value: queue.label ?? ''}), journal = checkbox('journal', queue.journal);
  const quota = input('quota', {type: 'number', min: 0, value: queue.quota ?? 0}), retries = input('retries', {type: 'number', min: 0, max: 250, value: queue.retry_limit ?? 0});
  return {
    content: [
      field('Label', label),
      h('div.row', field('Quota in bytes', quota, '0 is no limit.'), field('Retry limit', retries, 'Past it, a message moves to ;poison. 0 is no limit.')),
      tick(journal, 'Keep received messages in a journal'),
    ],
    json: () => ({label: label.value, journal: journal.checked, quota: Number(quota.value), retry_limit: Number(retries.value)}),
  };
}

export function createQueue() {
  const name = input('name', {required: true}), transactional = checkbox('transactional'), rest = options();
  return ask({
    title: 'New queue', verb: 'Create',
    content: [field('Name', name), rest.content, tick(transactional, 'Transactional, which cannot be changed later')],
    async run() {
      const queue = await call('POST', 'queues', {json: {name: name.value.trim(), transactional: transactional.checked, ...rest.json()}});
      location.hash = address('queues', queue.name);
      return `Created ${shortName(queue.name)}.`;
    },
  });
}

export function configureQueue(queue) {
  const {content, json} = options(queue);
  return ask({
    title: `Settings of ${shortName(queue.name)}`, verb: 'Save', content,
    run: () => call('PATCH', queuePath(queue.name), {json: json()}).then(() => 'Saved the settings.'),
  });
}

export const deleteQueue = queue => ask({
  title: `Delete the queue ${shortName(queue.name)}?`, verb: 'Delete queue', danger: true,
  content: [h('p', `This deletes the queue with its ${plural(queue.messages)}, its journal and its subqueues, and cannot be undone.`), typedName(shortName(queue.name))],
  async run() {
    await call('DELETE', queuePath(queue.name));
    location.hash = '#/queues';
    return `Deleted ${shortName(queue.name)}.`;
  },
});
