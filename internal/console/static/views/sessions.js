import {call} from '../api.js';
import {badge, empty, facts, h, heading, update} from '../dom.js';
import {count, duration, secondsSince, size} from '../format.js';
import {list, number} from '../table.js';

const counted = (title, reasons) => Object.entries(reasons ?? {}).map(([reason, n]) => [`${title}: ${reason}`, count(n)]);

export default {
  path: 'sessions', title: 'Sessions', icon: 'M4 8h15l-4-4M20 16H5l4 4', monitor: true,
  open(_, signal) {
    const totals = h('div'), sessions = list('sessions', [
      {title: 'Address', cell: s => h('b', s.address), value: s => s.address},
      {title: 'Direction', cell: s => s.incoming ? badge('incoming', 'good') : badge('outgoing', 'accent'), value: s => Boolean(s.incoming)},
      {title: 'Peer’s queue manager', kind: 'wide.preview', cell: s => s.peer},
      number('Open for', s => secondsSince(s.opened), duration), number('Received', s => s.received), number('Sent', s => s.sent),
    ], s => `${s.address} ${s.peer} ${s.opened}`, empty('No open sessions', 'A session opens when there is a message to carry, and closes when it has been idle.'));
    return {
      element: [heading('Sessions', 'Open connections with other queue managers.'), sessions.element, h('section.card.padded', h('h2', 'This queue manager'), totals)],
      async refresh() {
        const [open, stats] = await Promise.all([call('GET', 'sessions', {signal}), call('GET', 'stats', {signal})]);
        sessions.show(open.sessions);
        update(totals, facts([
          ['Id', stats.id], ['Size of messages', size(stats.bytes)], ['On disk', size(stats.disk_bytes)], ['Duplicates dropped', count(stats.duplicates)],
          ...counted('Refused', stats.refused), ...counted('Failed', stats.failed),
        ]));
      },
    };
  },
};
