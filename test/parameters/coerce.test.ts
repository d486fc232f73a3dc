import { expect, test } from 'vitest';
import { coerce, ValidationError } from '../../src/parameters/coerce.ts';

test.each([
  ['text', 0, '0'],
  ['text', '', ''],
  ['text', 9007199254740993n, '9007199254740993'],
  ['number', ' 12.50 ', 12.5],
  ['number', '9007199254740993', 9007199254740993n],
  ['number', '9007199254740993.00', 9007199254740993n],
  ['boolean', 'No', false],
  ['boolean', 0, false],
  ['date', '2027-03-01T16:30:00+01:00', '2027-03-01T16:30:00+01:00'],
  ['text_list', 'a, b', ['a, b']],
  ['object', '{"a": [1]}', { a: [1] }],
  ['reference', false, false],
])('a %s field takes %s', (type, value, expected) => {
  expect(coerce({ type }, value)).toEqual(expected);
});

test.each([
  ['text', { a: 1 }],
  ['number', '1,5'],
  ['number', ''],
  ['number', true],
  ['boolean', 'maybe'],
  ['date', '01/02/2027'],
  ['date', '2027-02-30'],
  ['text_list', ['a', null]],
  ['object', 'text'],
])('a %s field refuses %j, which it would have to guess at', (type, value) => {
  expect(coerce({ type }, value)).toBeInstanceOf(ValidationError);
});

test('a whole number is not rounded, and a long decimal keeps its digits', () => {
  for (const text of ['1.5', '9007199254740993.5', '1.0000000000000000001'])
    expect(coerce({ type: 'number', precision: 'integer' }, text)).toBeInstanceOf(ValidationError);
  expect(coerce({ type: 'number', precision: 'integer' }, '1.0e3')).toBe(1000);
  expect(coerce({ type: 'number', precision: 'decimal' }, '0.12345678901234567890')).toBe('0.12345678901234567890');
});
