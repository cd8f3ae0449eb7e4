import {call, mayUse, queuePath} from '../api.js';
import {browser} from '../browser.js';
import {purge} from '../bulk.js';
import {address, badge, button, empty, fill, h, heading, update} from '../dom.js';
import {compact, shortName} from '../format.js';
import {isDead, live, sum} from '../live.js';

const kinds = {
  'system$;deadletter': ['Dead letters', 'Messages that failed on this host, and had asked to be kept.'],
  'system$;deadxact': ['Transactional', 'Transactional messages from this host that were not delivered or not received.'],
  'system$;rejected': ['Rejected', 'Refused messages that Windows would drop without a trace.'],
};
const kindOf = name => kinds[name.toLowerCase()] ?? [shortName(name), 'Messages that receivers gave back more often than the queue’s retry limit.'];
const deadQueues = () => live.queues.filter(q => isDead(q.name)).sort((a, b) => Number(!a.system) - Number(!b.system));
const tally = n => n > 0 && badge(compact(n), 'bad');

export default {
  path: 'dead', title: 'Dead letters', icon: 'M12 4 2.5 20h19zM12 10v4M12 17v.1',
  badge: () => tally(sum(deadQueues(), 'messages')),
  open(name, signal) {
    let messages, queue;
    const tabs = h('div.tabs'), about = h('span'), content = h('div.fill');
    return {
      element: [heading('Dead letters', about, mayUse() && button('Purge', () => queue && purge(queue), 'danger')), tabs, content],
      async refresh() {
        const queues = deadQueues();
        name ||= (queues.find(q => q.messages) ?? queues[0])?.name;
        if (!name) return update(content, empty('No dead letters', 'None are in the queues that this token sees.'));
        queue = queues.find(q => q.name === name) ?? await call('GET', queuePath(name), {signal}); // an emptied subqueue is not listed
        update(about, kindOf(name)[1]);
        update(tabs, queues.map(q => h('a', {href: address('dead', q.name), ariaCurrent: q === queue ? 'page' : null}, kindOf(q.name)[0], tally(q.messages))));
        await (messages ??= browser(name, signal)).show(queue);
        if (!content.contains(messages.element)) fill(content, messages.element);
      },
    };
  },
};
