import {call, mayManage, outgoingPath, sentence} from '../api.js';
import {ask, toast} from '../dialog.js';
import {badge, button, empty, h, heading} from '../dom.js';
import {duration, plural, secondsSince, size} from '../format.js';
import {refresh} from '../live.js';
import {list, number} from '../table.js';

const tones = {connected: 'good', connecting: 'accent', waiting: 'warn', paused: 'violet'};

const purge = destination => ask({
  title: 'Purge the outgoing queue?', verb: 'Purge', danger: true,
  content: h('p', 'The messages that wait for ', h('code', destination), ' will not be delivered. This cannot be undone.'),
  run: async () => `Purged ${plural((await call('POST', outgoingPath(destination, 'purge'))).removed)}.`,
});

function actions({destination, state, messages}) {
  const [title, action] = state === 'paused' ? ['Resume', 'resume'] : ['Pause', 'pause'];
  return h('div.actions', button(title, () => call('POST', outgoingPath(destination, action)).then(refresh, error => toast(error.message, 'bad'))),
    messages > 0 && button('Purge', () => purge(destination), 'danger'));
}

const destination = q => [
  h('b', q.destination), q.reply && badge('acknowledgments'), q.address && h('div.dim', `Connected to ${q.address}`), q.last_error && h('div.reason', sentence(`last error: ${q.last_error}`)),
];

export default {
  path: 'outgoing', title: 'Outgoing', icon: 'M21 3 10 14M21 3l-7 18-4-7-7-4z', monitor: true,
  open(_, signal) {
    const queues = list('outgoing queues', [
      {title: 'Destination', kind: 'wide.wrap', cell: destination, value: q => q.destination.toLowerCase()},
      {title: 'State', cell: q => badge(q.state, tones[q.state]), value: q => q.state},
      number('Messages', q => q.messages), number('Size', q => q.bytes, size), number('Oldest', q => secondsSince(q.oldest), duration),
      number('Awaiting OrderAck', q => q.awaiting_order_ack), number('Awaiting FinalAck', q => q.awaiting_final_ack),
      ...mayManage() ? [{title: '', cell: actions}] : [],
    ], q => `${q.destination} ${q.reply ?? ''}`, empty('No outgoing queues', 'One appears when a message is sent to another host.'));
    return {
      element: [heading('Outgoing queues', 'Messages for other hosts wait here until those have them.'), queues.element],
      refresh: async () => queues.show((await call('GET', 'outgoing', {signal})).outgoing),
    };
  },
};
