/**
 * Versions, section numbers and codes are often spelled as decimals are, and there 1.10 is not 1.1. A price of 12.50 is
 * 12.5 though, so a column holds such codes only where its name or its values show it.
 */
import { wordsOfName } from '../../../core/credential-names.ts';

const AMOUNT_NAME = /\b(price|amount|total|sum|cost|fee|balance|rate|tax|qty|quantity|preis|betrag|prix|montant)s?\b/;
const AMOUNT_SIGN = /[%\p{Sc}]/u;
const VERSION_NAME = /\b(version|ver|release|revision|rev|build|firmware|section|chapter|clause|wbs)( no| number)?$/;
const CODE_NAME = /\b(code|sku|id|nr|ref)$|\b(item|part|article|account) (no|number)$/;

/** All that a code of two parts looks like. */
const TWO_PARTS = /^\d{1,6}\.(?!00$)\d{1,3}$/;
/** Programs write 7 as 7.0 once its column has a gap, and a spreadsheet may write 1234 as 1.234. */
const MAY_BE_WHOLE = /[.,]0+$|^\d{1,3}\.\d{3}$/;

export interface DecimalStats {
  hasMark: boolean;
  hasFraction: boolean;
  /** A number that no code looks like, such as -7, 4.00 or 1,234.5. */
  hasAmount: boolean;
  /** Two numbers that differ only as codes, such as 1.1 and 1.10, or that count on as 1.9 and 1.10 do. */
  hasCodePair: boolean;
  /** How each number was first spelled. The tables of one file share it, so that an append need not copy it. */
  spellings: Map<number, string>;
  /** The spelling in a row that may yet be refused. It joins the others once a further row follows. */
  pending?: string;
}

/** The statistics with which a column begins, or a copy of `before` to add one more row to. */
export function beginDecimalStats(before?: DecimalStats): DecimalStats {
  if (!before)
    return { hasMark: false, hasFraction: false, hasAmount: false, hasCodePair: false, spellings: new Map() };
  const stats = { ...before };
  settle(stats);
  return stats;
}

/** `text` spells a number, and is more than plain digits. */
export function countDecimal(stats: DecimalStats, text: string): void {
  if (/^\d+(\.\d+|,\d\d?)$/.test(text)) {
    stats.hasMark = true;
    stats.hasFraction ||= !MAY_BE_WHOLE.test(text);
  }
  stats.hasAmount ||= !TWO_PARTS.test(text);
  if (stats.hasAmount || stats.hasCodePair) return;
  settle(stats);
  const isSeen = (other: string): boolean => stats.spellings.get(Number(other)) === other;
  stats.hasCodePair =
    (stats.spellings.get(Number(text)) ?? text) !== text ||
    (text.endsWith('.10') && isSeen(text.replace('.10', '.9'))) ||
    (text.endsWith('.9') && isSeen(text.replace('.9', '.10')));
  stats.pending = text;
}

function settle(stats: DecimalStats): void {
  if (stats.pending !== undefined) stats.spellings.set(Number(stats.pending), stats.pending);
  stats.pending = undefined;
}

export function holdsDecimalCodes(name: string, stats: DecimalStats): boolean {
  if (!stats.hasMark) return false;
  const words = wordsOfName(name);
  if (AMOUNT_NAME.test(words) || AMOUNT_SIGN.test(name)) return false;
  return (
    VERSION_NAME.test(words) || (stats.hasFraction && CODE_NAME.test(words)) || (stats.hasCodePair && !stats.hasAmount)
  );
}

/** Whether `text`, which spells a number, is a code by the name of its column alone. */
export function isDecimalCode(name: string, text: string): boolean {
  const stats = beginDecimalStats();
  countDecimal(stats, text);
  return holdsDecimalCodes(name, stats);
}
