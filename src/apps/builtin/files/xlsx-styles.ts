import { posix } from 'node:path';
import { type Element, XMLSerializer } from '@xmldom/xmldom';
import { builtInFormat, type CellFormat, customFormat, TEXT_FORMAT_ID } from './xlsx-formats.ts';
import { attribute, children, parseXml, relationshipsPart, type WorkbookParts } from './xlsx-parts.ts';

interface Style {
  format: CellFormat;
  /** The cell was typed with a leading apostrophe, which is how a person says that it is text. */
  isQuoted: boolean;
}

const DEFAULT_STYLE: Style = { format: 'plain', isQuoted: false };
const DEFAULT_XF = '<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>';
/** The least that Excel accepts as a style sheet. */
const MINIMAL_STYLES =
  '<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><fonts count="1"><font/></fonts>' +
  '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>' +
  `<borders count="1"><border/></borders><cellXfs count="1">${DEFAULT_XF}</cellXfs></styleSheet>`;

/** A workbook's cell styles. A cell names its style by its position in their list. */
export class Styles {
  readonly #parts: WorkbookParts;
  readonly #mainPart: string;
  readonly #styles: Style[];
  readonly #root: Element;
  #part: string | undefined;

  constructor(parts: WorkbookParts, mainPart: string) {
    this.#parts = parts;
    this.#mainPart = mainPart;
    this.#part = parts.relationships(mainPart).find(({ type }) => type === 'styles')?.part;
    const stored = this.#part && parts.has(this.#part) ? parseXml(parts.text(this.#part)) : undefined;
    this.#root = stored && stylesIn(stored).length > 0 ? stored : parseXml(MINIMAL_STYLES);
    const custom = children(children(this.#root, 'numFmts')[0], 'numFmt');
    const formats = new Map(
      custom.map((each) => [attribute(each, 'numFmtId'), customFormat(attribute(each, 'formatCode'))]),
    );
    this.#styles = stylesIn(this.#root).map((style) => {
      const id = attribute(style, 'numFmtId');
      return {
        format: formats.get(id) ?? builtInFormat(Number(id)),
        isQuoted: /^(1|true)$/.test(attribute(style, 'quotePrefix')),
      };
    });
  }

  get(style: string): Style {
    return this.#styles[Number(style)] ?? DEFAULT_STYLE;
  }

  /** A style that looks like `style` and marks its cell as text. It is added to the workbook if there is none yet. */
  asText(style: string): string {
    const all = stylesIn(this.#root);
    const model = (all[Number(style)] ?? all[0]) as Element;
    const wanted = model.cloneNode(true) as Element;
    wanted.setAttribute('numFmtId', String(TEXT_FORMAT_ID));
    wanted.setAttribute('applyNumberFormat', '1');
    wanted.setAttribute('quotePrefix', '1');
    const found = all.findIndex((each) => each.isEqualNode(wanted));
    if (found >= 0) return String(found);
    const list = model.parentNode as Element;
    list.appendChild(wanted);
    list.setAttribute('count', String(all.length + 1));
    this.#styles.push({ format: 'text', isQuoted: true });
    this.#part ??= this.#declarePart();
    this.#parts.set(this.#part, new XMLSerializer().serializeToString(this.#root));
    return String(all.length);
  }

  /** Gives a workbook without styles a place for them. */
  #declarePart(): string {
    const part = posix.join(posix.dirname(this.#mainPart), 'styles.xml');
    const insert = (into: string, element: string): void =>
      this.#parts.set(into, this.#parts.text(into).replace(/<\/(\w+:)?\w+>\s*$/, `<$1${element}/>$&`));
    const type = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships/styles';
    insert(relationshipsPart(this.#mainPart), `Relationship Id="rIdStyles" Type="${type}" Target="styles.xml"`);
    const contentType = 'application/vnd.openxmlformats-officedocument.spreadsheetml.styles+xml';
    insert('[Content_Types].xml', `Override PartName="/${part}" ContentType="${contentType}"`);
    return part;
  }
}

function stylesIn(root: Element): Element[] {
  return children(children(root, 'cellXfs')[0], 'xf');
}
