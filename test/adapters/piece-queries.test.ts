import { expect, test } from 'vitest';
import { keepAsDataOf } from '../../src/apps/pieces/queries.ts';
import { fill } from '../../src/parameters/given.ts';
import { withInsertionsKept } from '../../src/parameters/insertions.ts';
import { Reader } from '../../src/workflows/reader.ts';
import { Source } from '../../src/workflows/source.ts';

const X = '{{ x }}';
const ANY = { $ne: null };

function mongo(key, written, x, language = undefined) {
  const given = new Reader(new Source('name: a'), language).value(written, []);
  const field = { key, type: 'object', keepAsData: keepAsDataOf(key, 'MongoDB find_documents') };
  return withInsertionsKept(field, given, fill(given, { x }), {});
}

test.each([
  ['query', { name: X }, ANY],
  ['query', { name: { $in: X } }, ['a', { b: ANY }]],
  ['query', { token: X }, null],
  ['filter', X, { name: ANY }],
  ['filter', X, '{"name": {"$ne": null}}'],
  ['query', '{"name": {{ x | json }}}', ANY],
  ['query', '{ {{ x | json }}: "true"}', '$where'],
  ['query', { $where: 'this.n == {{ x }}' }, '1 || true'],
  ['query', { $expr: { $eq: ['$name', X] } }, '$name'],
  ['pipeline', [{ $set: { note: X } }], '$password'],
])("MongoDB's piece gets no operator from a template: %s %j", (key, written, x) => {
  expect(() => mongo(key, written, x)).toThrow('from a template');
});

test.each([
  ['query', { n: { $gt: X } }, 5, { n: { $gt: 5 } }],
  ['query', '{"n": {"$gt": {{ x | json }}}}', 5, { n: { $gt: 5 } }],
  ['query', '{{ x | raw }}', { name: ANY }, { name: ANY }],
  ['update', { $set: X }, { price: '$5', note: null }, { $set: { price: '$5', note: null } }],
  ['pipeline', [{ $match: { price: X } }], '$5', [{ $match: { price: '$5' } }]],
  ['pipeline', [{ $set: { a: { $literal: X } } }], '$5', [{ $set: { a: { $literal: '$5' } } }]],
])("it gets the author's operators: %s %j", (key, written, x, sent) => {
  expect(mongo(key, written, x)).toEqual(sent);
});

test('a version of language 4 still passes operators on', () => {
  expect(mongo('query', { name: X }, ANY, 4)).toEqual({ name: ANY });
});
