import {button, fill, h, problem} from './dom.js';
import {live, refresh} from './live.js';
import {shortName} from './format.js';

export const toasts = h('div.toasts', {role: 'status'});

export function toast(text, tone = 'good') {
  const note = h(`div.toast.${tone}`, text);
  toasts.append(note);
  setTimeout(() => note.remove(), 8000);
}

// ask shows a form. run({progress, signal}) does the work, and returns what to tell the user. If it throws, the form
// stays open with the cause and all that was typed. The result says whether run was tried.
export function ask({title, content, verb, danger, run}) {
  const status = h('div'), fields = h('fieldset', content);
  const submit = h(danger ? 'button.danger.solid' : 'button.primary', verb);
  let running = null, tried = false;
  const cancel = button('Cancel', () => running ? running.abort() : dialog.close());
  const dialog = h('dialog', {ariaLabel: title}, h('form', {onsubmit}, h('h2', title), fields, status, h('div.actions', cancel, submit)));
  dialog.oncancel = event => running && event.preventDefault();

  async function onsubmit(event) {
    event.preventDefault();
    if (running) return;
    [running, tried, fields.disabled, submit.disabled] = [new AbortController(), true, true, true];
    const progress = (done, total, text) => fill(status, h('progress', {value: done, max: total || 1}), h('p.dim', text));
    fill(status);
    try {
      toast(await run({progress, signal: running.signal}));
      dialog.close();
    } catch (error) {
      fill(status, problem(error));
    }
    [running, fields.disabled, submit.disabled] = [null, false, false];
    if (dialog.open) cancel.focus();
    refresh();
  }
  document.body.append(dialog);
  dialog.showModal();
  if (danger && !fields.elements.length) cancel.focus();
  return new Promise(resolve => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(tried);
    };
  });
}

export const field = (name, control, hint) => h('label.field', h('span', name), control, hint && h('small', hint));
export const tick = (control, text) => h('label.tick', control, text);
export const checkbox = (name, checked = false) => h('input', {type: 'checkbox', name, checked});
export const input = (name, properties) => h('input', {name, autocomplete: 'off', spellcheck: false, ...properties});
export const select = (name, options, chosen) => h('select', {name}, Object.entries(options).map(([value, text]) => h('option', {value, selected: value === chosen}, text)));

// destination is a field that suggests the local queues, and also takes a format name.
export function destination(value, hint = 'A local queue, or a format name such as DIRECT=OS:host\\private$\\orders.') {
  const control = input('to', {value: shortName(value), required: true});
  control.setAttribute('list', 'queues');
  const options = live.queues.filter(q => !q.name.includes(';')).map(q => h('option', {value: shortName(q.name)}));
  return {control, element: [field('To', control, hint), h('datalist', {id: 'queues'}, options)]};
}

// typedName holds a form back until the name is typed, for what cannot be undone and takes many messages.
export function typedName(name) {
  const control = input('confirm', {required: true, oninput: () => control.setCustomValidity(control.value.trim().toLowerCase() === name.toLowerCase() ? '' : 'The name differs.')});
  return field(['Type ', h('code', name), ' to confirm'], control);
}
