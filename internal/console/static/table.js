import {button, fill, h, update} from './dom.js';
import {count} from './format.js';

// table keeps a row's element for as long as its key is shown, so that a refresh does not disturb the reader.
// A column is {title, cell(item), kind}; kind holds its classes.
export function table(name, columns, keyOf) {
  const cell = (tag, column, ...rest) => h(column.kind ? `${tag}.${column.kind}` : tag, ...rest);
  const heads = columns.map(column => cell('th', column, {scope: 'col'}, column.title));
  const body = h('tbody', {onkeydown: stepRows}), grid = h('table', {ariaLabel: name}, h('thead', h('tr', heads)), body), instead = h('div');
  let rows = new Map();
  return {
    element: h('div.scroll', grid, instead), heads, row: key => rows.get(key),
    show(items, whenEmpty) {
      const old = rows;
      rows = new Map(items.map(item => [keyOf(item), old.get(keyOf(item)) ?? h('tr', columns.map(column => cell('td', column)))]));
      for (const [key, row] of old) if (!rows.has(key)) row.remove();
      items.forEach((item, i) => {
        const row = rows.get(keyOf(item));
        columns.forEach((column, c) => update(row.cells[c], column.cell(item)));
        if (body.children[i] !== row) body.insertBefore(row, body.children[i] ?? null);
      });
      grid.hidden = !items.length;
      update(instead, !items.length && whenEmpty);
    },
  };
}

// stepRows takes the arrow keys to the same control in the next row.
function stepRows(event) {
  const cell = event.target.closest('td'), row = cell.parentElement;
  const next = {ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling}[event.key];
  const control = next?.cells[cell.cellIndex].querySelector('a, button, input');
  if (!control) return;
  event.preventDefault();
  control.focus();
  if (control.classList.contains('opener')) control.click();
}

const pageSize = 100;

// list is a table with a filter, sorting and pages, for items that are all at hand. Columns with a value(item) sort by it.
export function list(name, columns, keyOf, whenEmpty, textOf = keyOf) {
  const grid = table(name, columns, keyOf), status = h('span.dim');
  const filter = h('input', {type: 'search', placeholder: `Filter ${name}`, ariaLabel: `Filter ${name}`, oninput: () => draw(0)});
  const back = button('Previous', () => draw(page - 1)), next = button('Next', () => draw(page + 1));
  let items = [], page = 0, order = null, direction = 1;
  columns.forEach((column, i) => column.value && fill(grid.heads[i], button(column.title, () => {
    direction = order === column ? -direction : column.kind?.includes('number') ? -1 : 1;
    order = column;
    grid.heads.forEach((head, j) => { head.ariaSort = i !== j ? null : direction > 0 ? 'ascending' : 'descending'; });
    draw(0);
  }, 'bare')));

  function draw(wanted) {
    const text = filter.value.trim().toLowerCase(), found = items.filter(item => textOf(item).toLowerCase().includes(text));
    if (order) found.sort((a, b) => direction * (Number(order.value(a) > order.value(b)) - Number(order.value(a) < order.value(b))));
    const last = Math.max(0, Math.ceil(found.length / pageSize) - 1);
    page = Math.min(wanted, last);
    const shown = found.slice(page * pageSize, (page + 1) * pageSize);
    grid.show(shown, items.length ? h('div.empty', 'Nothing matches the filter.') : whenEmpty);
    update(status, last ? `${count(page * pageSize + 1)}–${count(page * pageSize + shown.length)} of ${count(found.length)}` : `${found.length} of ${count(items.length)}`);
    back.hidden = next.hidden = !last;
    [back.disabled, next.disabled] = [page === 0, page === last];
  }
  return {
    element: h('section.card', h('div.bar', filter, h('span.gap'), status, back, next), grid.element),
    show(fresh) {
      items = fresh;
      draw(page);
    },
  };
}

// number is a column that sorts by a figure.
export const number = (title, value, format = count) =>
  ({title, kind: 'number', value: item => value(item) ?? 0, cell: item => value(item) ? format(value(item)) : h('span.faint', '–')});
