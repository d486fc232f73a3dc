import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { Fault } from '../core/fault.ts';
import { asText, isObject, type JsonObject, own, readJson } from '../core/json.ts';
import { OWN_SETTINGS, SETTINGS, type SettingDefinition, type SettingName, type SettingValue } from './schema.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

const OWN_NAMES = Object.keys(OWN_SETTINGS) as SettingName[];

/**
 * The data folder, and the values of the settings in `schema.ts`.
 *
 * A value is parsed when it is first read, and a server calls `check` before it starts. A client does not, so that a
 * mistake in a setting of the server's does not keep anyone from stopping that server or from using another account.
 */
export class Settings {
  readonly home: string;
  readonly environment: Environment;
  readonly #config: JsonObject;
  readonly #values = new Map<SettingName, unknown>();

  constructor(environment: Environment = process.env) {
    this.environment = environment;
    this.home = resolve(environment.COUNTERSIGN_HOME || envPaths('countersign', { suffix: '' }).data);
    const file = this.file('config.json');
    const config = existsSync(file) ? readJson(new TextDecoder().decode(readFileSync(file)), file) : {};
    if (!isObject(config)) throw new Fault('invalid_setting', `${file} must hold a JSON object of settings.`);
    this.#config = config;
  }

  /** A path in the data folder. */
  file(...parts: string[]): string {
    return join(this.home, ...parts);
  }

  get<Name extends SettingName>(name: Name): SettingValue<Name> {
    if (!this.#values.has(name)) this.#values.set(name, this.#parse(name));
    return this.#values.get(name) as SettingValue<Name>;
  }

  /** Throws for the first of Countersign's own settings whose value is wrong. */
  check(): void {
    for (const name of OWN_NAMES) this.get(name);
  }

  /** The keys of `config.json` that are no setting, and so have no effect. */
  unknownKeys(): string[] {
    return Object.keys(this.#config).filter(
      (key) => !OWN_NAMES.some((name) => key === name || key === variableOf(name)),
    );
  }

  #parse(name: SettingName): unknown {
    const { schema, expected, isSecret }: SettingDefinition = SETTINGS[name];
    const { text, source } = this.#find(name);
    // An empty value counts as unset, which is how container files and service units leave a variable out.
    const parsed = schema.safeParse(text || undefined);
    if (parsed.success) return parsed.data;
    const problem = isSecret ? 'is not valid' : `is "${text?.slice(0, 200)}"`;
    throw new Fault('invalid_setting', `${source} ${problem}. Set it to ${expected}.`, { details: { setting: name } });
  }

  /** The setting's text, and where it is set. */
  #find(name: SettingName): { text: string | undefined; source: string } {
    if (!(name in OWN_SETTINGS)) return { text: this.environment[name]?.trim(), source: name };
    const variable = variableOf(name);
    if (this.environment[variable]) return { text: this.environment[variable], source: variable };
    const value = own(this.#config, name) ?? own(this.#config, variable) ?? '';
    return { text: asText(value), source: `"${name}" in ${this.file('config.json')}` };
  }
}

function variableOf(name: string): string {
  return `COUNTERSIGN_${name.toUpperCase()}`;
}
