import { unescape as unescapeQuery } from 'node:querystring';
import { Fault } from '../../core/fault.ts';
import { asText, type Json, type JsonObject, own, quote } from '../../core/json.ts';
import type { Field } from '../app.ts';
import { clip, listOf, objectOf, textOf } from './loose.ts';
import type { ToolField } from './tools.ts';

const MAX_REF_DEPTH = 20;
const DESCRIPTION_CHARACTERS = 400;
const OUTLINE_CHARACTERS = 300;
const OUTLINE_DEPTH = 2;

/** A schema with its `allOf` merged in, and with "X or null" reduced to a nullable X. */
export interface FlatSchema {
  keywords: JsonObject;
  /** The allowed types other than `null`. Empty if any type is allowed. */
  types: string[];
  nullable: boolean;
  properties: Map<string, Json>;
  required: Set<string>;
  /**
   * The branches of a `oneOf` or `anyOf`. They are flattened later, because a branch may extend the schema that lists
   * it.
   */
  choices: Json[];
}

/** Reads the JSON Schemas of one document, an OpenAPI description or an MCP tool's input, as fields. */
export class SchemaReader {
  readonly #root: Json;
  readonly #flat = new WeakMap<JsonObject, FlatSchema>();

  constructor(root: Json) {
    this.#root = root;
  }

  /** Follows `$ref`s. Keywords next to a `$ref` override those of its target. */
  resolve(value: Json | undefined): JsonObject {
    let node = objectOf(value);
    for (let hops = 0; typeof node.$ref === 'string' && hops < MAX_REF_DEPTH; hops++) {
      const { $ref, ...siblings } = node;
      const target = this.#resolvePointer($ref);
      node = Object.keys(siblings).length > 0 ? { ...target, ...siblings } : target;
    }
    return node;
  }

  flatten(schema: Json | undefined, depth = 0): FlatSchema {
    const node = this.resolve(schema);
    // A `$ref` with sibling keywords resolves to a new object each time, so we also cache by the original object.
    const written = objectOf(schema);
    const known = this.#flat.get(node) ?? this.#flat.get(written);
    if (known) return known;
    const types = [node.type ?? []].flat().map(String);
    const flat: FlatSchema = {
      keywords: node,
      types: types.filter((type) => type !== 'null'),
      nullable: allowsNull(node),
      properties: new Map(Object.entries(objectOf(node.properties)) as [string, Json][]),
      required: new Set(listOf(node.required).map(String)),
      choices: [],
    };
    // Cache it before reading its parts, so that a recursive schema terminates.
    this.#flat.set(node, flat).set(written, flat);
    const branches = listOf(node.oneOf ?? node.anyOf);
    const choices = branches.filter((branch) => this.resolve(branch).type !== 'null');
    flat.nullable ||= branches.some((branch) => allowsNull(this.resolve(branch)));
    if (choices.length > 1) flat.choices = choices;
    const parts = depth < MAX_REF_DEPTH ? [...listOf(node.allOf), ...(choices.length === 1 ? choices : [])] : [];
    for (const part of parts) merge(flat, this.flatten(part, depth + 1));
    if (flat.types.length === 0 && flat.properties.size > 0) flat.types = ['object'];
    return flat;
  }

  choicesOf({ choices }: FlatSchema): FlatSchema[] {
    return choices.map((choice) => this.flatten(choice));
  }

  /**
   * Converts a schema to a field. The schema's default only goes in the description: the service applies it itself, and
   * sending it could overwrite a stored value.
   */
  field(key: string, schema: Json | undefined, required: boolean, about?: string): ToolField {
    const flat = this.flatten(schema);
    const { keywords } = flat;
    const kind = this.#kindOf(flat);
    const isOpaque = kind.type === 'object' || kind.type === 'reference';
    const notes = [
      clip(about ?? textOf(keywords.description) ?? '', DESCRIPTION_CHARACTERS),
      isOpaque ? `Shape: ${clip(this.#outline(flat, 0), OUTLINE_CHARACTERS)}` : '',
      keywords.default === undefined || keywords.default === null ? '' : `Default: ${quote(keywords.default)}.`,
    ];
    return {
      key,
      label: textOf(keywords.title) ?? key,
      ...kind,
      required: required || undefined,
      nullable: flat.nullable || undefined,
      description: notes.filter(Boolean).join(' ') || undefined,
    };
  }

  #kindOf(flat: FlatSchema): Pick<ToolField, 'type' | 'options' | 'precision' | 'itemType'> {
    const options = optionsOf(flat, this.choicesOf(flat));
    if (options) return { type: 'dropdown', options };
    switch (flat.types.join()) {
      case 'string':
        return { type: flat.keywords.format === 'date' || flat.keywords.format === 'date-time' ? 'date' : 'text' };
      case 'integer':
        return { type: 'number', precision: 'integer' };
      case 'number':
        return { type: 'number' };
      case 'boolean':
        return { type: 'boolean' };
      case 'object':
        return { type: 'object' };
      case 'array': {
        const item = this.flatten(flat.keywords.items);
        const choices = optionsOf(item, this.choicesOf(item));
        if (choices) return { type: 'multi_dropdown', options: choices };
        return item.types.join() === 'string'
          ? { type: 'text_list' }
          : { type: 'object', itemType: item.types[0] ?? this.choicesOf(item)[0]?.types[0] ?? 'object' };
      }
      default:
        return { type: 'reference' };
    }
  }

  /** Describes a schema's shape compactly, such as `[{name: string, size?: integer}]`. */
  #outline(flat: FlatSchema, depth: number): string {
    const inner = (schema: Json | undefined): string => this.#outline(this.flatten(schema), depth + 1);
    const options = optionsOf(flat, this.choicesOf(flat));
    if (options) return clip(options.map(({ id }) => quote(id)).join('|'), 80);
    if (depth <= OUTLINE_DEPTH) {
      if (flat.types.join() === 'array') return `[${inner(flat.keywords.items)}]`;
      const members = [...flat.properties].slice(0, 20);
      const shown = members.map(([name, schema]) => `${name}${flat.required.has(name) ? '' : '?'}: ${inner(schema)}`);
      if (shown.length > 0) return `{${shown.join(', ')}}`;
      const choices = flat.choices.slice(0, 5).map(inner);
      if (choices.length > 0) return choices.join(' | ');
    }
    return flat.types.join('|') || 'any';
  }

  #resolvePointer(pointer: string): JsonObject {
    if (!pointer.startsWith('#')) {
      throw new Fault(
        'invalid_description',
        `It refers to ${quote(pointer)}, outside itself. Bundle it into one file, as \`npx @redocly/cli bundle\` does.`,
      );
    }
    let node: Json | undefined = this.#root;
    for (const part of pointer.split('/').slice(1)) {
      const name = unescapePointer(part);
      node = typeof node === 'object' && node !== null ? own(node as JsonObject, name) : undefined;
    }
    if (node !== undefined) return objectOf(node);
    throw new Fault('invalid_description', `It refers to ${quote(pointer)}, which it does not hold. Correct the $ref.`);
  }
}

function unescapePointer(part: string): string {
  return unescapeQuery(part).replaceAll('~1', '/').replaceAll('~0', '~');
}

function allowsNull({ nullable, type, enum: values }: JsonObject): boolean {
  return nullable === true || [type].flat().includes('null') || listOf(values).includes(null);
}

function merge(flat: FlatSchema, part: FlatSchema): void {
  flat.keywords = { ...part.keywords, ...flat.keywords };
  if (flat.types.length === 0) flat.types = part.types;
  if (flat.choices.length === 0) flat.choices = part.choices;
  flat.nullable ||= part.nullable;
  for (const [name, schema] of part.properties) if (!flat.properties.has(name)) flat.properties.set(name, schema);
  for (const name of part.required) flat.required.add(name);
}

function optionsOf({ keywords }: FlatSchema, choices: FlatSchema[]): Field['options'] {
  const valuesOf = (each: JsonObject): Json[] =>
    (each.const === undefined ? listOf(each.enum) : [each.const]).filter((value) => value !== null);
  const branches = choices.length > 0 && !keywords.enum ? choices.map((choice) => choice.keywords) : [keywords];
  if (branches.some((branch) => valuesOf(branch).length === 0)) return undefined;
  return branches.flatMap((branch) =>
    valuesOf(branch).map((id) => ({
      id,
      label: (branch !== keywords && branch.const !== undefined && textOf(branch.title)) || asText(id),
    })),
  );
}
