import {call, sentence} from '../api.js';
import {badge, empty, h, heading, link} from '../dom.js';
import {list, number} from '../table.js';

const tones = {connected: 'good', connecting: 'accent', waiting: 'warn'};

function route(r) {
  const ends = [r.queue, `${r.broker} ${r.address}`];
  if (r.direction === 'in') ends.reverse();
  return [h('b', r.name), h('div.dim', ends.join(' → ')), r.last_error && h('div.reason', sentence(`last error: ${r.last_error}`))];
}

export default {
  path: 'bridges', title: 'Bridges', icon: 'M2 17h20M5 17V7M19 17V7M5 8c4 6 10 6 14 0', monitor: true,
  open(_, signal) {
    const routes = list('routes', [
      {title: 'Route', kind: 'wide.wrap', cell: route, value: r => r.name.toLowerCase()},
      {title: 'State', cell: r => badge(r.state, tones[r.state]), value: r => r.state},
      number('In flight', r => r.in_flight), number('Moved', r => r.moved), number('Refused', r => r.refused),
      {title: 'Dead letters', cell: r => link('queues', r.dead_letter, r.dead_letter)},
    ], r => r.name, empty('No routes', 'They are set under “bridges” in the config file.'));
    return {
      element: [heading('Bridges', 'Routes to and from AMQP brokers, counted since the server started.'), routes.element],
      refresh: async () => routes.show((await call('GET', 'routes', {signal})).routes),
    };
  },
};
