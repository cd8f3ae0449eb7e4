import {call, mayManage, mayUse, queuePath} from '../api.js';
import {browser} from '../browser.js';
import {importMessages, purge} from '../bulk.js';
import {charts} from '../chart.js';
import {send} from '../compose.js';
import {badge, button, h, heading, link, update} from '../dom.js';
import {count, shortName, size} from '../format.js';
import {live, record} from '../live.js';
import {configureQueue, deleteQueue} from '../manage.js';

function about(q) {
  const [parent, part] = q.name.split(';');
  return [
    q.transactional && badge('transactional', 'violet'), q.authenticate && badge('signed only', 'good'), q.privacy === 'required' && badge('encrypted only', 'good'),
    q.label && h('span', q.label), h('span', size(q.bytes), q.quota > 0 && ` of ${size(q.quota)}`),
    part && !q.system && link('queues', parent, `Part of ${shortName(parent)}`),
    !part && (q.journal || q.journal_messages > 0) && link('queues', `${q.name};journal`, `Journal (${count(q.journal_messages)})`),
    !part && q.subqueues?.map(sub => link('queues', `${q.name};${sub}`, `;${sub}`)),
  ];
}

export default {
  open(name, signal) {
    let queue;
    const plots = charts(), messages = browser(name, signal), line = h('div.about'), whole = !name.includes(';');
    const act = (title, action, kind) => button(title, () => queue && action(queue), kind);
    const content = h('div.fill', {hidden: true}, plots.element, messages.element);
    return {
      element: [
        heading(shortName(name), line,
          whole && mayManage() && act('Delete queue', deleteQueue, 'danger'), mayUse() && act('Purge', purge, 'danger'),
          whole && [mayManage() && act('Settings', configureQueue), mayUse() && [act('Import', importMessages), act('Send a message', send, 'primary')]]),
        content,
      ],
      async refresh() {
        const listed = live.queues.find(q => q.name === name); // journals are not
        queue = listed ?? await call('GET', queuePath(name), {signal});
        if (!listed) record(queue);
        update(line, about(queue));
        plots.draw(live.history.get(queue.name));
        await messages.show(queue);
        content.hidden = false;
      },
    };
  },
};
