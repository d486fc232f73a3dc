import { setImmediate } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import { isObject, type Json, stringifyJson } from './json.ts';
import { jsonSize } from './json-size.ts';

const BLOCK_CHARACTERS = 64 * 1024;

/**
 * The JSON text of a large value, from which any range can be read. It is written a block at a time, so that other work
 * goes on meanwhile, and is kept outside the heap.
 */
export class JsonText {
  readonly length: number;
  readonly #blocks: readonly Buffer[];

  private constructor(blocks: readonly Buffer[], length: number) {
    this.#blocks = blocks;
    this.length = length;
  }

  static async of(value: Json): Promise<JsonText> {
    const blocks: Buffer[] = [];
    let rest = '';
    for (const fragment of fragmentsOf(value)) {
      for (rest += fragment; rest.length >= BLOCK_CHARACTERS; rest = rest.slice(BLOCK_CHARACTERS)) {
        // Unlike UTF-8, this encoding keeps half of a surrogate pair at the edge of a block.
        blocks.push(serialize(rest.slice(0, BLOCK_CHARACTERS)));
        await setImmediate();
      }
    }
    return new JsonText([...blocks, serialize(rest)], blocks.length * BLOCK_CHARACTERS + rest.length);
  }

  get bytes(): number {
    return this.#blocks.reduce((sum, block) => sum + block.length, 0);
  }

  slice(start: number, end: number): string {
    const first = Math.floor(start / BLOCK_CHARACTERS);
    const blocks = this.#blocks.slice(first, Math.ceil(end / BLOCK_CHARACTERS));
    const offset = first * BLOCK_CHARACTERS;
    return blocks
      .map((block) => deserialize(block))
      .join('')
      .slice(start - offset, end - offset);
  }
}

/** A value's JSON in fragments of bounded length. */
function* fragmentsOf(value: Json): Generator<string> {
  if (jsonSize(value, BLOCK_CHARACTERS) <= BLOCK_CHARACTERS) {
    yield stringifyJson(value);
  } else if (typeof value === 'string') {
    yield '"';
    // A surrogate pair that is split here is written as two escapes, which a parser joins again.
    for (let start = 0; start < value.length; start += BLOCK_CHARACTERS)
      yield JSON.stringify(value.slice(start, start + BLOCK_CHARACTERS)).slice(1, -1);
    yield '"';
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      yield index === 0 ? '[' : ',';
      yield* fragmentsOf(item ?? null);
    }
    yield ']';
  } else if (isObject(value)) {
    let separator = '{';
    for (const key of Object.keys(value)) {
      const member = value[key];
      if (member === undefined) continue;
      yield `${separator}${JSON.stringify(key)}:`;
      yield* fragmentsOf(member);
      separator = ',';
    }
    yield '}';
  } else {
    yield stringifyJson(value);
  }
}
