import {mayManage, mayUse} from '../api.js';
import {charts, sparkline} from '../chart.js';
import {send} from '../compose.js';
import {badge, button, empty, h, heading, link, update} from '../dom.js';
import {compact, count, duration, plural, secondsSince, shortName, size} from '../format.js';
import {isDead, latest, live, sum} from '../live.js';
import {createQueue} from '../manage.js';
import {list, number} from '../table.js';

const name = q => [
  link('queues', q.name, shortName(q.name)), q.transactional && !q.system && badge('transactional', 'violet'), isDead(q.name) && badge('dead letters', 'bad'),
  q.quota > 0 && q.bytes > 0.8 * q.quota && badge(`${Math.round(100 * q.bytes / q.quota)}% of quota`, 'warn'), q.label && h('span.dim', q.label),
];

export default {
  path: 'queues', title: 'Queues', icon: 'M4 6h16M4 12h16M4 18h10',
  open() {
    const plots = charts(), about = h('span');
    const queues = list('queues', [
      {title: 'Queue', kind: 'wide.name', cell: name, value: q => shortName(q.name).toLowerCase()},
      {title: 'Depth', kind: 'trend', cell: q => sparkline(live.history.get(q.name))},
      {...number('Messages', q => q.messages), cell: q => h(q.messages ? 'b' : 'span.dim', count(q.messages))},
      number('Size', q => q.bytes, size), number('Oldest', q => secondsSince(q.oldest), duration),
      number('In/s', q => latest(q.name).in, compact), number('Out/s', q => latest(q.name).out, compact), number('Journal', q => q.journal_messages),
    ], q => q.name, empty('No queues yet', mayManage() ? 'Make one with “New queue”.' : 'This token sees none.'), q => `${q.name} ${q.label ?? ''}`);
    return {
      element: [heading('Queues', about, mayUse() && button('Send a message', () => send()), mayManage() && button('New queue', createQueue, 'primary')), plots.element, queues.element],
      refresh() {
        const own = live.queues.filter(q => !q.system);
        update(about, `${plural(own.filter(q => !q.name.includes(';')).length, 'queue')} with ${size(sum(own, 'bytes'))}`);
        plots.draw(live.total);
        queues.show(live.queues.filter(q => !q.system || q.messages));
      },
    };
  },
};
