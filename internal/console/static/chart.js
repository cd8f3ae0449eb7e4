import {h, svg, update} from './dom.js';
import {compact, count, duration} from './format.js';

function line(samples, field, top, width, height, from, tone) {
  const to = samples.at(-1).at;
  const points = samples.filter(s => s[field] !== undefined)
    .map(s => [((s.at - from) / (to - from || 1) * width).toFixed(1), (height - 1 - s[field] / top * (height - 3)).toFixed(1)]);
  if (points.length < 2) return null;
  const d = 'M' + points.join('L');
  return svg('g', {class: tone}, svg('path', {class: 'area', d: `${d}V${height}H${points[0][0]}Z`}), svg('path', {class: 'line', d}));
}

const peak = (samples, fields) => Math.max(0, ...fields.flatMap(field => samples.map(s => s[field] ?? 0)));

function plot(kind, samples, series, width, height) {
  const top = peak(samples, Object.keys(series)) || 1;
  return svg('svg', {class: kind, viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': true},
    samples.length > 1 && Object.entries(series).map(([field, tone]) => line(samples, field, top, width, height, samples[0].at, tone)));
}

export const sparkline = (samples = []) => peak(samples, ['depth']) > 0 && plot('spark', samples, {depth: 'accent'}, 90, 20);

// charts shows depth, age and rates. Its draw takes the samples of live.js.
export function charts() {
  const element = h('section.charts', {ariaLabel: 'Charts'});
  const card = (title, figure, samples, series, format) => h('div.card.chart',
    h('div.figure', h('h2', title), h('strong', figure)), plot('plot', samples, series, 300, 56),
    h('div.axis', h('span', samples.length > 1 ? `last ${duration((samples.at(-1).at - samples[0].at) / 1000)}` : 'collecting…'),
      h('span', `peak ${format(peak(samples, Object.keys(series)))}`)));
  return {
    element,
    draw(samples = []) {
      const last = samples.at(-1) ?? {}, rate = (field, tone) => h(`span.key.${tone}`, compact(last[field] ?? 0), h('small', field));
      update(element,
        card('Messages', count(last.depth), samples, {depth: 'accent'}, count),
        card('Oldest message', last.depth ? duration(last.age) : '–', samples, {age: 'warn'}, duration),
        card('Per second', [rate('in', 'good'), rate('out', 'violet')], samples, {in: 'good', out: 'violet'}, compact));
    },
  };
}
