// Resolves the parameters of one action or trigger in a single pass, in the order that the app declares them. Later
// parameters may depend on earlier ones: a table's columns can be read only once the table is known.
//
// Each field ends in one of these states:
// - Resolved: it has a valid value, converted to its type.
// - Omitted: it is optional and has no value.
// - Missing or invalid: the fields that depend on it are skipped.
// - Pending: its value is a template, or its lookup failed during a check. Lookups that depend on it are `unchecked`.
//
// The pass collects every problem instead of stopping at the first, so that an author can fix them all at once.
import { type Field, type FieldGroup, isGroup, type Option, type Parameter, UNKNOWN_COLUMNS } from '../apps/app.ts';
import { isFault, messageOf } from '../core/fault.ts';
import { asText, type Json, type JsonObject } from '../core/json.ts';
import { didYouMean, nearest } from '../core/suggest.ts';
import { coerce, ValidationError } from './coerce.ts';
import { type InvalidField, type ResolvedField, type ResolveRequest, usesDefault } from './field.ts';
import {
  DeferredValue,
  type Escape,
  escapingOf,
  fill,
  hasTemplate,
  InsertedValue,
  insertsIntoJson,
  isInputObject,
  type ParameterInput,
} from './given.ts';
import { withInsertionsKept } from './insertions.ts';
import type { LookupRequest, Lookups } from './lookups.ts';
import { isOptionForm, matchOption } from './options.ts';
import { checkRows, UnknownColumn } from './rows.ts';

// After this many errors, stop computing "did you mean" hints. They are slow, and nobody reads that far.
const MAX_HINTS = 20;
const MAX_PREVIEWS = 10;
const INSERTED_INTO_JSON = new ValidationError(
  'is JSON text, which a quote in an inserted value would break or change. Write it as an object or a list with the templates as its values, or end each template with "| json".',
);

/** A field's value, why it has no usable one, or `undefined` if it is left out. */
type ReadValue = Json | ValidationError | undefined;

export class Resolution {
  readonly fields: ResolvedField[] = [];
  readonly missing: string[] = [];
  readonly invalid: InvalidField[] = [];
  /** Fields that could not be checked, because a lookup failed or depends on a template. */
  readonly unchecked: { key: string; message: string }[] = [];
  /**
   * The input, with group members under flat keys. Unresolved values are copied from here to the result, so none is
   * dropped.
   */
  readonly given = new Map<string, ParameterInput>();
  /** True if a value or key was not found in a lookup's result. That result may have come from the cache. */
  mayBeStale = false;

  readonly #lookups: Lookups;
  readonly #request: ResolveRequest;
  readonly #values = new Map<string, Json>();
  /**
   * Keys without a usable value, which block their dependants. `pending` means that the value is not known until the
   * run.
   */
  readonly #blocked = new Map<string, 'invalid' | 'pending'>();
  readonly #groups = new Set<string>();
  #previews = 0;

  constructor(lookups: Lookups, request: ResolveRequest) {
    this.#lookups = lookups;
    this.#request = request;
  }

  async run(): Promise<this> {
    const { parameters } = this.#request.capability;
    await this.#flatten(parameters);
    for (const parameter of parameters) {
      if (parameter.dependsOn && this.#isBlocked(parameter)) continue;
      const work = isGroup(parameter)
        ? this.#expand(parameter)
        : this.#resolveField({ field: parameter, declared: true });
      if (work) await work.catch((error) => this.#lookupFailed(parameter.key, error));
    }
    this.#rejectUnknownKeys(parameters);
    return this;
  }

  /** The values as an action takes them, with each group's under its key. */
  nested(keys: Iterable<string> = [...this.#groups, ...this.#values.keys()]): JsonObject {
    const values: JsonObject = {};
    for (const key of keys) {
      if (this.#groups.has(key)) values[key] = Object.fromEntries(this.#groupEntries(this.#values, key));
      else if (this.#values.has(key) && !this.#groupOf(key)) values[key] = this.#values.get(key);
    }
    return values;
  }

  /** The request for this parameter's lookup. */
  lookupRequest({ dependsOn = [] }: Parameter): LookupRequest {
    const { connected, notBefore } = this.#request;
    return { connected, notBefore, values: this.nested(dependsOn) };
  }

  #groupEntries<T>(map: Map<string, T>, group: string): [string, T][] {
    return [...map]
      .filter(([key]) => key.startsWith(`${group}.`))
      .map(([key, value]) => [key.slice(group.length + 1), value]);
  }

  #groupOf(key: string): string | undefined {
    const dot = key.indexOf('.');
    return dot > 0 && this.#groups.has(key.slice(0, dot)) ? key.slice(0, dot) : undefined;
  }

  async #flatten(parameters: readonly Parameter[]): Promise<void> {
    for (const parameter of parameters) if (isGroup(parameter)) this.#groups.add(parameter.key);
    const add = (key: string, value: ParameterInput | undefined): void => {
      if (this.given.has(key)) this.#reject(key, new ValidationError('is given twice, flat and nested. Keep one.'));
      if (value !== undefined) this.given.set(key, value);
    };
    for (const [key, value] of Object.entries(this.#request.input)) {
      if (!this.#groups.has(key) || this.#isTemplateText(value)) {
        add(key, value);
        continue;
      }
      const isInserted = value instanceof DeferredValue;
      const members = (isInserted ? await this.#fill(value) : value) ?? {};
      if (!isInputObject(members)) this.#reject(key, new ValidationError('needs an object of name → value.'));
      else {
        for (const [name, item] of Object.entries(members)) {
          add(`${key}.${name}`, isInserted && item !== undefined ? new InsertedValue(item as Json) : item);
        }
      }
    }
  }

  #isTemplateText(value: unknown): boolean {
    return this.#request.purpose !== 'run' && typeof value === 'string' && hasTemplate(value);
  }

  #fill(value: ParameterInput, escaping?: Escape): Json | Promise<Json> {
    return fill(value, this.#request.variables ?? {}, escaping);
  }

  #isBlocked(parameter: Parameter): boolean {
    const { key, dependsOn = [] } = parameter;
    const blockers = dependsOn.filter((other) => this.#blocked.has(other));
    if (blockers.length === 0) return false;
    if (blockers.some((other) => this.#blocked.get(other) === 'invalid')) {
      this.#blocked.set(key, 'invalid');
      return true;
    }
    // The dependency is not known until the run, but a declared field must still be given a value now.
    if (!isGroup(parameter)) {
      if (!parameter.lookup && !parameter.columns) return false;
      const resolved = { field: parameter, declared: true };
      this.fields.push(resolved);
      if (this.#read(resolved) === undefined) {
        this.#handleAbsent(parameter);
        return true;
      }
    }
    this.#blocked.set(key, 'pending');
    this.unchecked.push({ key, message: `it depends on ${blockers[0]}, whose value is not known yet.` });
    return true;
  }

  #lookupFailed(key: string, error: unknown): void {
    if (this.#request.purpose !== 'check' || !isFault(error)) throw error;
    this.#blocked.set(key, 'pending');
    this.unchecked.push({ key, message: messageOf(error) });
  }

  async #expand(group: FieldGroup): Promise<void> {
    const wholeIsTemplate = this.given.has(group.key);
    for (const field of await this.#lookups.fields(group, this.lookupRequest(group))) {
      const resolved = { field, declared: false };
      if (wholeIsTemplate && !this.given.has(field.key)) {
        this.fields.push(resolved);
        continue;
      }
      const work = this.#resolveField(resolved);
      if (work) await work.catch((error) => this.#lookupFailed(field.key, error));
    }
  }

  /** Returns a promise only for a lookup or a heavy template, so that a plain field is never awaited. */
  #resolveField(resolved: ResolvedField): Promise<void> | undefined {
    this.fields.push(resolved);
    if (resolved.field.columns) return this.#resolveRows(resolved, resolved.field.columns);
    const value = this.#read(resolved);
    return value instanceof Promise
      ? value.then((rendered) => this.#resolveValue(resolved, rendered))
      : this.#resolveValue(resolved, value);
  }

  async #resolveRows(resolved: ResolvedField, group: FieldGroup): Promise<void> {
    const { field } = resolved;
    const value = await this.#read(resolved);
    const hasTemplates = this.#request.purpose !== 'run';
    const isKnown = value !== undefined && !(value instanceof ValidationError) && !this.#isTemplateText(value);
    if (!isKnown) this.#resolveValue(resolved, value);
    const members = await this.#lookups.fields(group, this.lookupRequest(group));
    resolved.columns = members.map((member) => ({ ...member, key: member.key.slice(group.key.length + 1) }));
    if (!isKnown) return;
    const list = coerce(field, value);
    const ignoresUnknown = this.#values.get(UNKNOWN_COLUMNS) === 'ignore' || this.#blocked.has(UNKNOWN_COLUMNS);
    const rows = Array.isArray(list) ? await checkRows(list, resolved.columns, { ignoresUnknown, hasTemplates }) : list;
    this.mayBeStale ||= rows instanceof UnknownColumn;
    if (hasTemplates && Array.isArray(rows) && hasTemplate(rows)) this.#blocked.set(field.key, 'pending');
    else this.#accept(resolved, rows);
  }

  #resolveValue(resolved: ResolvedField, value: ReadValue): Promise<void> | undefined {
    const { field } = resolved;
    if (value instanceof ValidationError) return void this.#reject(field.key, value);
    if (value === undefined) {
      this.#handleAbsent(field);
      return this.#preview(resolved);
    }
    if (this.#request.purpose !== 'run' && hasTemplate(value)) {
      const isFixed = field.noTemplate || ['embedded', 'message', 'error'].includes(field.type);
      if (isFixed)
        this.#reject(
          field.key,
          new ValidationError(`takes no template. Write it out. ${field.description ?? ''}`.trim()),
        );
      else if ((field.type === 'object' || field.type === 'list') && !field.escape && insertsIntoJson(value))
        this.#reject(field.key, INSERTED_INTO_JSON);
      else this.#blocked.set(field.key, 'pending');
      return;
    }
    if (value === null) return void this.#accept(resolved, null);
    if (field.type === 'embedded') return void this.#pick(resolved, value);
    if (field.type !== 'dropdown' && field.type !== 'multi_dropdown')
      return void this.#accept(resolved, coerce(field, value));
    return field.lookup
      ? this.#chooseFromLookup(resolved, value)
      : void this.#choose(resolved, value, field.options ?? []);
  }

  /** Returns the field's value with its templates rendered, or `undefined` if it has none. */
  #read(resolved: ResolvedField): ReadValue | Promise<ReadValue> {
    const { field } = resolved;
    const { value: given, escaping } = escapingOf(field, this.given.get(field.key));
    if (given === undefined || !this.#request.variables) return this.#withDefault(resolved, given as Json | undefined);
    const onFailure = (error: unknown): ReadValue => {
      if (!isFault(error, 'missing_value')) throw error;
      const isLeftOut = error.details?.whole && given instanceof DeferredValue && !field.required && !field.filter;
      return isLeftOut
        ? this.#withDefault(resolved, undefined)
        : new ValidationError(`cannot be filled in: ${error.message}`);
    };
    const onRendered = (rendered: Json): ReadValue =>
      this.#withDefault(
        resolved,
        field.keepAsData && rendered !== null ? withInsertionsKept(field, given, rendered, this.nested()) : rendered,
      );
    try {
      const value = this.#fill(given, escaping);
      return value instanceof Promise ? value.then(onRendered, onFailure) : onRendered(value);
    } catch (error) {
      return onFailure(error);
    }
  }

  #withDefault(resolved: ResolvedField, rendered: Json | undefined): ReadValue {
    const { field } = resolved;
    let value = rendered;
    if (value === null && !field.nullable) {
      if (field.filter || field.required) return new ValidationError('is null, and needs a value.');
      value = undefined;
    }
    if (value !== undefined || !usesDefault(resolved)) return value;
    resolved.defaulted = true;
    return field.default;
  }

  #handleAbsent({ key, required }: Field): void {
    if (!required) return;
    this.missing.push(key);
    this.#blocked.set(key, 'invalid');
  }

  #preview(resolved: ResolvedField): Promise<void> | undefined {
    const { field } = resolved;
    if (this.#request.purpose !== 'discover' || !field.lookup) return;
    if (!field.required && this.#previews++ >= MAX_PREVIEWS) return;
    return this.#lookups.options(field, this.lookupRequest(field)).then((options) => {
      resolved.preview = options;
    });
  }

  async #chooseFromLookup(resolved: ResolvedField, value: Json): Promise<void> {
    const { field } = resolved;
    const request = this.lookupRequest(field);
    let options = await this.#lookups.options(field, request);
    const items = field.type === 'multi_dropdown' ? [value].flat() : [value];
    for (const item of field.searches ? items : []) {
      // An option that has been renamed since it was written into the source is found by its id.
      for (const search of new Set(isOptionForm(item) ? [item.label ?? item.id, item.id] : [item])) {
        if (!(matchOption(options, item) instanceof ValidationError)) break;
        // A search may give a known option under the label that was sought, such as a person under their email.
        const known = new Set(options.map(({ id, label }) => asText([id, label])));
        const found = await this.#lookups.options(field, request, asText(search));
        options = [...options, ...found.filter(({ id, label }) => !known.has(asText([id, label])))];
      }
    }
    this.#choose(resolved, value, options);
    if (!resolved.chosen) resolved.preview = options;
  }

  #choose(resolved: ResolvedField, value: Json, options: readonly Option[]): void {
    const isMulti = resolved.field.type === 'multi_dropdown';
    const chosen: Option[] = [];
    for (const item of isMulti && Array.isArray(value) ? value : [value]) {
      const option = matchOption(options, item);
      if (option instanceof ValidationError) {
        this.mayBeStale ||= resolved.field.lookup !== undefined || !resolved.declared;
        this.#reject(resolved.field.key, option);
        return;
      }
      chosen.push(option);
    }
    resolved.chosen = isMulti ? chosen : chosen[0];
    this.#accept(resolved, isMulti ? chosen.map(({ id }) => id) : (chosen[0]?.id ?? null));
  }

  #pick(resolved: ResolvedField, value: Json): void {
    const { picked } = this.#request.connected.connection;
    this.#choose(resolved, value, picked);
    const refusal = resolved.chosen ? undefined : this.invalid.at(-1);
    if (refusal) {
      refusal.message +=
        " Only a picked file can be used: the connection's owner picks one through the field's pick_url, and first makes it if it is new.";
    }
  }

  #accept(resolved: ResolvedField, value: Json | ValidationError): void {
    if (value instanceof ValidationError) {
      this.#reject(resolved.field.key, value);
    } else {
      resolved.value = value;
      this.#values.set(resolved.field.key, value);
    }
  }

  #reject(key: string, { message, suggestions }: ValidationError): void {
    this.invalid.push({ key, message: `${key.slice(0, 300)} ${message}`, suggestions });
    this.#blocked.set(key, 'invalid');
  }

  #rejectUnknownKeys(parameters: readonly Parameter[]): void {
    let known: Set<string> | undefined;
    for (const key of this.given.keys()) {
      if (this.#values.has(key)) continue;
      known ??= new Set([...parameters, ...this.fields.map(({ field }): Field => field)].map((each) => each.key));
      const group = this.#groupOf(key);
      if (known.has(key) || (group !== undefined && this.#blocked.has(group))) continue;
      this.mayBeStale ||= group !== undefined;
      const others =
        this.invalid.length < MAX_HINTS ? [...known].filter((other) => this.#groupOf(other) === group) : [];
      this.#reject(
        key,
        new ValidationError(`is not a field of this step.${didYouMean(key, others)}`, nearest(key, others, 3)),
      );
    }
  }
}
