// The frame around the views, and the clock that refreshes them.
import {mayMonitor, session, signIn, signOut} from './api.js';
import {toasts} from './dialog.js';
import {badge, button, empty, fill, h, icon, problem, update} from './dom.js';
import {interval, loadQueues} from './live.js';
import bridges from './views/bridges.js';
import dead from './views/dead.js';
import outgoing from './views/outgoing.js';
import queue from './views/queue.js';
import queues from './views/queues.js';
import sessions from './views/sessions.js';
import signInForm from './views/sign-in.js';

// A view is {path, title, icon, monitor, badge(), open(argument, signal)}, at #/PATH/ARGUMENT. open returns
// {element, refresh()}. refresh runs at once and after each poll, and what it throws is shown above the view.
// monitor marks a view that a token limited to queues cannot see. item is the view for an address with an argument.
const views = [{...queues, item: queue}, dead, outgoing, bridges, sessions];

const main = h('main'), trouble = h('div.trouble'), nav = h('nav', {ariaLabel: 'Views'}), pulse = h('span.pulse');
let current, section, leaving, timer, round = 0;

function route() {
  const [, path, encoded = ''] = location.hash.split('/'), argument = new URLSearchParams(`a=${encoded}`).get('a');
  leaving?.abort();
  leaving = new AbortController();
  section = views.find(view => view.path === path) ?? views[0];
  current = section.monitor && !mayMonitor()
    ? {element: empty('This token cannot see that', 'It is limited to some queues.'), refresh() {}}
    : (argument && section.item || section).open(argument, leaving.signal);
  document.title = `${argument || section.title} · MSMQ`;
  fill(main, trouble, current.element).querySelector('h1')?.focus();
  drawNav();
  poll();
}

function drawNav() {
  update(nav, views.filter(view => !view.monitor || mayMonitor()).map(view =>
    h('a', {href: `#/${view.path}`, ariaCurrent: view === section ? 'page' : null}, icon(view.icon), h('span', view.title), view.badge?.())));
}

async function poll() {
  const mine = ++round, view = current;
  clearTimeout(timer);
  let failure;
  try {
    await loadQueues();
    if (mine === round) await view.refresh();
  } catch (error) {
    failure = error;
  }
  if (mine !== round) return;
  update(trouble, failure && problem(failure.status ? failure : {message: `${failure.message} What shows here may be out of date. Trying again…`}));
  update(pulse, failure && !failure.status ? badge('offline', 'bad') : badge('live', 'good'));
  drawNav();
  timer = setTimeout(() => document.hidden || poll(), interval);
}

function switchTheme() {
  const dark = (localStorage.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
  document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
}

function start() {
  const {name, read_only: readOnly, queues: limited} = session.grant;
  fill(document.body, h('div.app',
    h('div.side', h('div.brand', h('img', {src: 'console/icon.svg', alt: ''}), h('b', 'MSMQ'), pulse), nav,
      h('div.account', h('div.dim', location.host), h('div.badges', badge(`token: ${name}`), readOnly && badge('read-only', 'warn'), limited && badge('some queues', 'warn')),
        h('div.actions', button('Theme', switchTheme), button('Sign out', () => signOut())))),
    main), toasts);
  addEventListener('hashchange', route);
  addEventListener('refresh', poll);
  document.addEventListener('visibilitychange', () => document.hidden || poll());
  addEventListener('keydown', event => {
    if (event.key !== '/' || event.target.closest('input, textarea, select, dialog')) return;
    event.preventDefault();
    main.querySelector('[type=search]')?.focus();
  });
  route();
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
let reason = sessionStorage.reason;
sessionStorage.removeItem('reason');
if (sessionStorage.token) await signIn(sessionStorage.token).catch(error => { reason = error.message; });
if (session.grant) start();
else fill(document.body, signInForm(reason, start)).querySelector('input').focus();
