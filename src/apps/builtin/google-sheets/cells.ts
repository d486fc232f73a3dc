import { readIsoDate } from '../../../core/dates.ts';
import { asText, type Json, type JsonObject } from '../../../core/json.ts';
import type { FieldType } from '../../app.ts';

export type NumberFormat = { type: string; pattern?: string };

export interface SheetCell {
  effectiveValue?: { stringValue?: string; numberValue?: number; boolValue?: boolean; errorValue?: { type: string } };
  userEnteredValue?: { formulaValue?: string };
  effectiveFormat?: { numberFormat?: NumberFormat };
}

const DAY_MS = 86_400_000;
// Sheets stores a date as the number of days since this one, in the spreadsheet's time zone.
const SHEETS_EPOCH = Date.UTC(1899, 11, 30);
const DAYS_TO_YEAR_10000 = 2_958_466;

/** The field type that matches a cell's value, or `undefined` for an empty cell. */
export function cellTypeOf(cell: SheetCell | undefined): FieldType | undefined {
  const value = readCell(cell);
  if (value === null) return undefined;
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'number') return 'number';
  const isDate = cell?.effectiveValue?.numberValue !== undefined && readIsoDate(value);
  return isDate ? 'date' : 'text';
}

/** Dates and times come in ISO form, whatever the spreadsheet's locale shows. */
export function readCell(cell: SheetCell | undefined): string | number | boolean | null {
  const { stringValue, numberValue, boolValue, errorValue } = cell?.effectiveValue ?? {};
  if (numberValue === undefined) return boolValue ?? (errorValue ? `#${errorValue.type}` : stringValue || null);
  const kind = cell?.effectiveFormat?.numberFormat?.type;
  if (kind !== 'DATE' && kind !== 'DATE_TIME' && kind !== 'TIME') return numberValue;
  if (numberValue < 0 || numberValue >= DAYS_TO_YEAR_10000) return numberValue;
  const moment = new Date(SHEETS_EPOCH + Math.round((numberValue * DAY_MS) / 1000) * 1000).toISOString();
  if (kind !== 'TIME') return moment.slice(0, kind === 'DATE' ? 10 : 19);
  // A duration has the same format type as a time of day, but may exceed 24 hours.
  const hours = Math.floor((Date.parse(moment) - SHEETS_EPOCH) / 3_600_000);
  return `${String(hours).padStart(2, '0')}${moment.slice(13, 19)}`;
}

/**
 * Converts a value for writing to a cell. Text is sent as `stringValue`, which Sheets never interprets as a formula or
 * a number.
 */
export function toCellValue(value: Json | undefined, type: FieldType, timeZone: string): JsonObject | undefined {
  if (value === undefined || value === null || value === '') return undefined;
  if (typeof value === 'number') return { numberValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  const date = type === 'date' ? readIsoDate(value) : undefined;
  if (!date) return { stringValue: asText(value) };
  const wallClock = date.hasZone ? readIsoDate(new Date(date.time).toLocaleString('sv-SE', { timeZone })) : date;
  return { numberValue: ((wallClock ?? date).time - SHEETS_EPOCH) / DAY_MS };
}
