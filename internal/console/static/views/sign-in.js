import {signIn} from '../api.js';
import {field, input} from '../dialog.js';
import {fill, h, problem} from '../dom.js';

export default function signInForm(reason, signedIn) {
  const token = input('token', {type: 'password', required: true}), status = h('div', reason && problem({message: reason}));
  function onsubmit(event) {
    event.preventDefault();
    signIn(token.value.trim()).then(signedIn, error => fill(status, problem(error)));
  }
  return h('main.sign-in', h('form.card', {onsubmit},
    h('div.brand', h('img', {src: 'console/icon.svg', alt: ''}), h('h1', 'Sign in to MSMQ')),
    field('Token', token, ['The first token is in the file ', h('code', 'token'), ' in the server’s data directory. The server’s log gives the path. ', h('code', 'msmq token create'), ' makes others.']),
    status, h('button.primary', 'Sign in')));
}
