// What a table with no points shows.

import { curl } from './api.js';
import { button, code, h } from './dom.js';

export function emptyTable() {
  const point = { name: 'oven.temperature', tags: { line: '1' }, timestamp: Date.now(), value: 181.5 };
  return h('section.card.narrow',
    h('h1', 'This table has no points yet'),
    h('p', 'Write a first one from a terminal, or ', h('a', { href: '#uploads' }, 'upload a file'), '. Any KairosDB or OpenTSDB client can write here too.'),
    code('curl', curl('datapoints', point)),
    button('Look again', () => location.reload(), { className: 'primary' }));
}
