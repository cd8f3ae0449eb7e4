// The queues as last seen, and their history since the page was opened.
import {call} from './api.js';
import {secondsSince} from './format.js';

export const interval = 2000, span = 300_000;
export const live = {queues: [], history: new Map(), total: []};

export const isDead = name => /^system\$;(deadletter|deadxact|rejected)$|;poison$/i.test(name);
export const sum = (list, field) => list.reduce((total, item) => total + (item[field] ?? 0), 0);
export const latest = name => live.history.get(name)?.at(-1) ?? {};

// refresh asks for new figures at once, after a change.
export const refresh = () => dispatchEvent(new Event('refresh'));

function append(samples, sample) {
  if (samples.length > 1 && sample.at - samples.at(-2).at < interval) samples.pop(); // too close for a steady rate
  const last = samples.at(-1);
  if (last && sample.at > last.at) {
    const rate = field => Math.max(0, sample[field] - last[field]) * 1000 / (sample.at - last.at); // a restart resets the counters
    Object.assign(sample, {in: rate('added'), out: rate('removed')});
  }
  samples.push(sample);
  while (samples[0].at < sample.at - span) samples.shift();
}

const sampleOf = queues => ({
  at: performance.now(), depth: sum(queues, 'messages'), added: sum(queues, 'added'), removed: sum(queues, 'removed'),
  age: queues.reduce((most, q) => Math.max(most, secondsSince(q.oldest)), 0),
});

export function record(queue) {
  if (!live.history.has(queue.name)) live.history.set(queue.name, []);
  append(live.history.get(queue.name), sampleOf([queue]));
}

export async function loadQueues() {
  live.queues = (await call('GET', 'queues')).queues;
  live.queues.forEach(record);
  append(live.total, sampleOf(live.queues.filter(q => !q.system)));
  for (const [name, samples] of live.history) {
    if (samples.at(-1).at < performance.now() - span) live.history.delete(name);
  }
}
