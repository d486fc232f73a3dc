import { isFilled, type Line, type LineList } from './grid.ts';
import { columnIndex } from './xlsx-parts.ts';

export interface Merge {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

const MERGE = /<(?:\w+:)?mergeCell\s[^<>]*?\bref=["']([A-Z]{1,3})(\d+):([A-Z]{1,3})(\d+)["']/g;

export function mergesIn(xml: string): Merge[] {
  return Array.from(xml.matchAll(MERGE), ([, left = '', top, right = '', bottom]) => ({
    top: Number(top),
    bottom: Number(bottom),
    left: columnIndex(left),
    right: columnIndex(right),
  }));
}

/**
 * A sheet stores a merged cell's value at its top left only. Each line that it reaches gets the value here, in that
 * first column. Whether the other columns get it too depends on whether the line turns out to be data or a title.
 */
export function applyMerges(merges: readonly Merge[], list: LineList): void {
  const { lines } = list;
  const positions = new Map(lines.map(({ number }, position) => [number, position]));
  for (const { top, bottom, left, right } of merges) {
    const start = positions.get(top) ?? lines.length;
    const value = lines[start]?.cells[left];
    if (!isFilled(value)) continue;
    for (let at = start; at < lines.length && (lines[at] as Line).number <= bottom; at++) {
      const line = lines[at] as Line;
      list.count(Math.max(right + 1 - line.cells.length, right + 1 - left));
      while (line.cells.length < left) line.cells.push(null);
      // LibreOffice keeps the values that a merge hides.
      line.cells.fill(null, left, right + 1)[left] = value;
      if (right === left) continue;
      line.spans ??= [];
      line.spans.push([left, right]);
    }
  }
}

/** The row under `lastRow`, or under the merged cells that reach down from it. */
export function firstFreeRow(merges: readonly Merge[], lastRow: number): number {
  let last = lastRow;
  for (const { top, bottom } of merges) if (top <= lastRow) last = Math.max(last, bottom);
  return last + 1;
}
