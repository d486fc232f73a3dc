import type { ErrorCode } from '../../core/error-codes.ts';
import { Fault } from '../../core/fault.ts';

/** A character of a name, as in Liquid: any letter, a digit, `_`, `-` or `?`. */
export const NAME_CHARACTER = String.raw`[^\s\x00-,./:->@\[-^\x60{-\x7f“”]`;

/** A position in a condition's text, which moves forward as the parser takes its parts. */
export class Scanner {
  readonly text: string;
  /** The end of what has been taken. */
  position = 0;

  constructor(text: string) {
    this.text = text;
  }

  /** Where the next part begins, after any spaces. */
  get nextStart(): number {
    let index = this.position;
    while (/\s/.test(this.text.charAt(index))) index++;
    return index;
  }

  get isAtEnd(): boolean {
    return this.nextStart === this.text.length;
  }

  /** Takes the next part if it is this text or matches this sticky pattern. */
  take(expected: string | RegExp): string | undefined {
    return this.#takeAt(this.nextStart, expected);
  }

  /** As `take`, but only if no space comes first. */
  takeAdjacent(expected: string | RegExp): string | undefined {
    return this.#takeAt(this.position, expected);
  }

  #takeAt(start: number, expected: string | RegExp): string | undefined {
    let found: string | undefined;
    if (typeof expected === 'string') found = this.text.startsWith(expected, start) ? expected : undefined;
    else {
      expected.lastIndex = start;
      found = expected.exec(this.text)?.[0];
    }
    if (found !== undefined) this.position = start + found.length;
    return found;
  }

  /** What has been taken since `start`. */
  since(start: number): string {
    return this.text.slice(start, this.position);
  }

  /** A fault that names the place, by its number and by the text that begins there. */
  fault(problem: string, at: number = this.nextStart, code: ErrorCode = 'invalid_template'): Fault {
    const rest = this.text.slice(at).trim();
    const excerpt = rest.length > 30 ? `${rest.slice(0, 30)}…` : rest;
    const place = rest === '' ? 'At the end of the condition' : `At character ${at + 1} of the condition (${excerpt})`;
    return new Fault(code, `${place}: ${problem}`);
  }
}
