/** One section of a format that shows a whole number as a code. Each `0` or `#` stands for a digit. */
interface CodeSection {
  applies(number: number): boolean;
  tokens: string[];
}

/** How a style shows a number. A list stands for a code such as a postal code or a telephone number. */
export type CellFormat = 'date' | 'time' | 'text' | 'plain' | CodeSection[];

export const TEXT_FORMAT_ID = 49;

/** Quoted text, a condition or colour in brackets, a character with its escape, or any other character. */
const TOKEN = /"[^"]*"|\[[^\]]*\]|[\\_*].|./gs;
const CONDITION = /^\[([<>=]{1,2})(\d+)\]$/;

/** The ids of ECMA-376, part 1, 18.8.30. Those from 27 to 36 and from 50 to 58 are East Asian. */
export function builtInFormat(id: number): CellFormat {
  if (id === TEXT_FORMAT_ID) return 'text';
  if ([18, 19, 20, 21, 32, 33, 45, 47].includes(id)) return 'time';
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? 'date' : 'plain';
}

export function customFormat(code: string): CellFormat {
  if (code === '@') return 'text';
  // Hours in brackets are a duration, which stays a number of days.
  if (/\[(h+|m+|s+)\]/i.test(code)) return 'plain';
  const sections: string[][] = [[]];
  for (const token of code.match(TOKEN) ?? []) {
    if (token === ';') sections.push([]);
    else sections.at(-1)?.push(token);
  }
  const [first = []] = sections;
  const bare = first.filter((token) => token.length === 1).join('');
  // A date format has digit placeholders only for fractions of a second, so the D in `0.00 USD` is not a day.
  if (!/[0#?]|general|standard/i.test(bare.replace(/s[.,]0+/i, 's'))) {
    if (/[dy]|mmm/i.test(bare)) return 'date';
    return /[hs]/i.test(bare) ? 'time' : 'plain';
  }
  if (!isCodeSection(first)) return 'plain';
  return sections.map((tokens) => {
    const [, sign = '<=>', bound] = tokens.map((token) => CONDITION.exec(token)).find(Boolean) ?? [];
    const signOf = (number: number): string => (number === Number(bound) ? '=' : number < Number(bound) ? '<' : '>');
    return { tokens, applies: (number) => sign.includes(signOf(number)) };
  });
}

/** A code has leading zeros or punctuation between its digits. A unit or a space between thousands makes none. */
function isCodeSection(tokens: string[]): boolean {
  if (tokens.some((token) => /^[.,%?eE/]$/.test(token))) return false;
  const digits = tokens.slice(tokens.findIndex(isDigit), tokens.findLastIndex(isDigit) + 1);
  const pattern = digits.map((token) => (isDigit(token) ? token : textOf(token))).join('');
  return !/^#*0?$|^#+([\s'’.,]###)*[\s'’.,]##[#0]$/.test(pattern);
}

/** The code as a spreadsheet shows it, or nothing for a number that is no code, such as a fraction. */
export function showCode(number: number, sections: CodeSection[]): string | undefined {
  const tokens = sections.find((section) => section.applies(number))?.tokens;
  if (!tokens?.some(isDigit) || !Number.isSafeInteger(number) || number < 0) return undefined;
  const digits = number === 0 ? [] : [...String(number)];
  const first = tokens.findIndex(isDigit);
  let shown = '';
  // Digits fill their places from the right, and the leftmost place takes all that are left over.
  for (const [index, token] of [...tokens.entries()].reverse()) {
    const taken = isDigit(token) ? digits.splice(index === first ? 0 : -1).join('') : textOf(token);
    shown = (taken || (token === '0' ? '0' : '')) + shown;
  }
  return shown.trim();
}

function isDigit(token: string): boolean {
  return token === '0' || token === '#';
}

function textOf(token: string): string {
  if (token.length === 1) return token;
  if (token.startsWith('"')) return token.slice(1, -1);
  // What remains is a colour, a condition or padding, unless it is an escaped character.
  return token.startsWith('\\') ? token.slice(1) : '';
}
