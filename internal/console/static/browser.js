// A queue's messages, a page at a time. Pages go by lookup id, so their cost does not depend on the queue's depth.
import {call, mayUse, queuePath, sentence} from './api.js';
import {exportMessages, move, remove, replay} from './bulk.js';
import {resend} from './compose.js';
import {detail} from './detail.js';
import {badge, button, empty, fill, h, problem, update} from './dom.js';
import {count, plural, shortName, size, time} from './format.js';
import {isDead} from './live.js';
import {table} from './table.js';

const pageSize = 50, maxMatches = 200;

// browser returns an element, and show(queue), which takes the queue's newest figures. signal ends its requests.
export function browser(name, signal) {
  let queue, version, rows = [], place = {}, ends = {}, searched = '', opened = null, loading = null;
  const chosen = new Set(), canReplay = name.includes(';'), withReason = isDead(name) && /^system\$/i.test(name);

  const all = h('input', {type: 'checkbox', ariaLabel: 'Choose all on this page', onchange: () => choose(rows, all.checked)});
  const grid = table('Messages', [
    {title: all, kind: 'choice', cell: m => h('input', {type: 'checkbox', ariaLabel: `Choose ${m.label ?? m.id}`, onchange: event => choose([m], event.target.checked)})},
    {title: 'Label', kind: 'label', cell: m => button(m.label || h('span.dim', 'No label'), () => open(m.lookup_id), 'bare.opener')},
    ...withReason ? [
      {title: 'Reason', kind: 'wide.wrap', cell: m => h('span.reason', sentence(m.reason ?? 'none was recorded'))},
      {title: 'Destination', kind: 'optional.dim', cell: m => m.destination},
    ] : [{title: 'Body', kind: 'wide.preview', cell: m => [m.reason && badge(m.class, 'warn'), m.encrypted && badge('encrypted', 'good'), m.preview]}],
    {title: 'Priority', kind: 'number.optional', cell: m => m.priority},
    {title: 'Size', kind: 'number.optional', cell: m => size(m.size)},
    {title: 'Arrived', kind: 'time', cell: m => time(m.arrived_time)},
  ], m => m.lookup_id);
  grid.element.addEventListener('click', ({target}) => target.matches('td:not(.choice), td > span') && target.closest('tr').querySelector('.opener').click());

  const text = h('input', {type: 'search', placeholder: 'Search labels, bodies and ids', ariaLabel: 'Search messages', oninput: () => text.value || !searched || go({})});
  const pager = {
    first: button('First', () => go({})), previous: button('Previous', () => go({before: rows[0].lookup_id})),
    next: button('Next', () => go({after: rows.at(-1).lookup_id})), last: button('Last', () => go({last: true})),
  };
  const reload = button('Refresh', () => go(place)), stop = button('Stop', () => loading.abort());
  const status = h('span.dim', {role: 'status'}), tools = h('div.actions'), failure = h('div'), pane = h('aside.card.detail', {hidden: true, ariaLabel: 'Message'});
  const search = h('form', {role: 'search', onsubmit(event) {
    event.preventDefault();
    go({text: text.value});
  }}, text);
  const element = h('section.split', {onkeydown(event) { if (event.key === 'Escape' && opened) close(); }},
    h('div.card.messages', h('div.bar', search, h('span.gap'), tools), failure, grid.element, h('div.bar.foot', status, stop, h('span.gap'), reload, Object.values(pager))), pane);

  const summaries = (query, own) => call('GET', queuePath(name, '/summaries'), {query, signal: AbortSignal.any([signal, own])});

  async function go(to) {
    loading?.abort();
    const mine = loading = new AbortController();
    if (to !== place) grid.element.scrollTop = 0;
    [place, searched, reload.className] = [to, to.text ?? '', 'plain'];
    if (!searched && text.value && document.activeElement !== text) text.value = '';
    fill(failure);
    try {
      await (searched ? find(mine.signal) : turn(mine.signal));
    } catch (error) {
      if (!mine.signal.aborted && !signal.aborted) fill(failure, problem(error));
    }
    if (loading !== mine) return;
    loading = null;
    draw();
  }

  async function turn(own) {
    const backward = Boolean(place.before || place.last), page = await summaries({...place, max: pageSize}, own);
    if (place.before && page.done || place.after && !page.summaries.length) { // the pages have shifted
      place = place.before ? {} : {last: true};
      return turn(own);
    }
    rows = backward ? page.summaries.reverse() : page.summaries;
    ends = backward ? {front: page.done, back: place.last} : {front: !place.after, back: page.done};
  }

  async function find(own) {
    [rows, ends] = [[], {scanned: 0, next: place.after}];
    while (!ends.back && rows.length < maxMatches) {
      draw();
      const page = await summaries({text: searched, after: ends.next, max: maxMatches - rows.length}, own);
      rows = rows.concat(page.summaries);
      ends = {scanned: ends.scanned + (page.scanned ?? 0), next: page.next, back: page.done};
    }
  }
  const further = button('Search on', () => go({text: searched, after: ends.next}));
  reload.before(further);

  function draw() {
    grid.show(rows, failure.firstChild ? null : loading ? empty('Searching…')
      : searched ? empty('No message matches', ends.back ? 'The search reached the end of the queue.' : 'The search was stopped.')
        : queue.leased ? empty('Receivers hold every message', 'A message shows here again if its lease ends without a commit.')
          : empty(isDead(name) ? 'Nothing has failed here' : 'No messages', 'New ones show here as they arrive.'));
    for (const id of chosen) if (!grid.row(id)) chosen.delete(id);
    for (const [key, b] of Object.entries(pager)) {
      [b.hidden, b.disabled] = [Boolean(searched), !rows.length || Boolean(key === 'first' || key === 'previous' ? ends.front : ends.back)];
    }
    [stop.hidden, further.hidden] = [!(searched && loading), !searched || Boolean(loading || ends.back)];
    mark();
  }

  function mark() {
    for (const {lookup_id: id} of rows) {
      grid.row(id).querySelector('input').checked = chosen.has(id);
      grid.row(id).ariaCurrent = id === opened ? 'true' : null;
    }
    [all.checked, all.indeterminate] = [chosen.size > 0 && chosen.size === rows.length, chosen.size > 0 && chosen.size < rows.length];
    update(status, searched ? `${count(rows.length)} found in ${plural(ends.scanned)}` : `${count(rows.length)} of ${plural(queue.messages)}`, queue.leased > 0 && `, ${count(queue.leased)} leased`);
    const picked = () => rows.map(m => m.lookup_id).filter(id => chosen.has(id));
    update(tools, chosen.size ? [h('span.dim', `${chosen.size} chosen`), actions(picked, '')] : queue.messages > 0 && !searched && actions(() => null, ' all'));
  }

  function choose(messages, on) {
    for (const m of messages) chosen[on ? 'add' : 'delete'](m.lookup_id);
    mark();
  }

  const act = (title, action, argument, kind) => button(title, async () => {
    if (!await action(queue, argument())) return;
    await go(place);
    if (opened && !grid.row(opened)) close();
  }, kind);

  const actions = (ids, suffix) => [
    mayUse() && [canReplay && act(`Replay${suffix}`, replay, ids, isDead(name) ? 'primary' : 'plain'), act(`Move${suffix}`, move, ids)],
    button(`Export${suffix}`, () => exportMessages(queue, ids())), mayUse() && !suffix && act('Delete', remove, ids, 'danger'),
  ];

  async function open(id) {
    opened = id;
    mark();
    let content;
    try {
      const described = await call('GET', queuePath(name, `/messages/${id}`), {signal}), one = () => [id];
      content = detail(described, mayUse() && [
        !described.message.sealed && [
          canReplay && Object.assign(act('Replay', replay, one), {title: `To ${shortName(described.home)}`}), act('Edit and resend', resend, () => described), act('Move', move, one),
        ],
        act('Delete', remove, one, 'danger'),
      ], close);
    } catch (error) {
      content = [problem(error), h('div.actions', button('Close', close))];
    }
    if (opened === id) fill(pane, content).hidden = false;
  }

  function close() {
    (grid.row(opened)?.querySelector('.opener') ?? text).focus();
    [opened, fill(pane).hidden] = [null, true];
    mark();
  }

  return {
    element,
    async show(fresh) {
      const before = version;
      [queue, version] = [fresh, [fresh.messages, fresh.leased, fresh.added, fresh.removed].join()];
      if (version === before && !failure.firstChild) return;
      // Rows move only where nobody is working with them.
      if (!loading && !searched && !chosen.size && !opened && rows.length < pageSize) return go(place);
      reload.className = 'plain changed';
      mark();
    },
  };
}
