// Runs in a piece's process. MySQL's piece bundles its driver, which by default rounds a BIGINT or a DECIMAL to a float.
// The piece passes no option against that, and the bundle exports nothing to patch. But the driver reads its options from a
// plain object, so in a process that serves only this piece we can let every object inherit them.
import { isExactAsNumber, readNumber } from '../../core/numbers.ts';

interface Cell {
  type: string;
  string(): string | null;
}

const EXACT_TYPES = new Set(['LONGLONG', 'NEWDECIMAL']);
const ZERO_FILLED = /^0\d/;

function typeCast(cell: Cell, usual: () => unknown): unknown {
  if (!EXACT_TYPES.has(cell.type)) return usual();
  const text = cell.string();
  return text === null || ZERO_FILLED.test(text) || !isExactAsNumber(text) ? text : readNumber(text);
}

export function keepMysqlNumbersExact(): void {
  // Without `supportBigNumbers`, the driver fails on a large key that it has just inserted.
  for (const [name, value] of Object.entries({ typeCast, supportBigNumbers: true }))
    Object.defineProperty(Object.prototype, name, { value, writable: true, configurable: true });
}
