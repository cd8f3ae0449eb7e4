// The token lives in this tab's session storage, and goes in a header alone: never in a cookie or a URL.

export const session = {grant: null, skew: 0};
export const mayUse = () => !session.grant.read_only;
export const mayMonitor = () => !session.grant.queues;
export const mayManage = () => mayUse() && mayMonitor();

// now is the server's time, so that ages are right where the clocks differ.
export const now = () => Date.now() + session.skew;

export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new Error('That is not a token: it must be printable ASCII.');
  session.grant = await call('GET', 'grant', {token});
  sessionStorage.token = token;
}

export function signOut(reason = '') {
  sessionStorage.removeItem('token');
  sessionStorage.reason = reason;
  location.reload(); // which also forgets every message that was shown
}

const segment = name => encodeURIComponent(name.toWellFormed());
export const queuePath = (name, rest = '') => `queues/${segment(name)}${rest}`;
export const outgoingPath = (name, action) => `outgoing/${segment(name)}/${action}`;
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');
export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.');

export async function call(method, path, {query = {}, json, body = JSON.stringify(json), key, signal, token = sessionStorage.token} = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined && value !== ''));
  const headers = {Authorization: `Bearer ${token}`, ...key && {'Idempotency-Key': key}};
  let response;
  try {
    response = await fetch(`v1/${path}?${given}`, {method, headers, body, signal: signal ?? (method === 'GET' ? AbortSignal.timeout(30_000) : null)});
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Error('The server does not answer.' + (method === 'GET' ? '' : ' It may have carried out the request.'));
  }
  const skew = Date.parse(response.headers.get('Date')) - Date.now();
  session.skew = Math.abs(skew) > 5000 ? skew : 0;
  if (response.ok) return response.status === 204 ? null : response.json();
  const {detail = `the server answered with status ${response.status}`} = await response.json().catch(() => ({}));
  if (response.status === 401 && session.grant) signOut(sentence(detail));
  throw Object.assign(new Error(sentence(detail)), {status: response.status});
}
