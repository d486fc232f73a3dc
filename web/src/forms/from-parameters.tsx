// Fields from the parameters of an app's action or trigger, as `resolve_parameters` gives them.
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { Option, Field as Parameter } from '../../../src/catalogue/results/index.ts';
import type { InputOf } from '../../../src/catalogue/types.ts';
import { asText, isObject, isSameJson, type Json, type JsonObject, stringifyJson } from '../../../src/core/json.ts';
import { call } from '../api/call.ts';
import { Notice } from '../ui/feedback.tsx';
import { useSearch } from '../ui/list.tsx';
import { ChoiceControl } from './choice.tsx';
import { inPlainWords } from './errors.ts';
import { type ControlProps, type FormField, isTemplate, type Member, type Value } from './field.ts';

/** The app, its connection, and the action or trigger. */
export type Target = Omit<InputOf<'resolve_parameters'>, 'input' | 'cursor'>;

interface Context {
  target: Target;
  /** The values that its options depend on. */
  chosen: JsonObject;
  /** Its value as the server resolved it, with a label replaced by its id. */
  resolved: Value;
}

/** HTML may be written as `{value, options}`, of which the form shows the value. */
const HTML: FormField['notation'] = {
  read: (written) => (isObject(written) ? written.value : written),
  write: (value, written) => (isObject(written) && value !== undefined ? { ...written, value } : value),
};

export function memberOfParameter(parameter: Parameter, context: Context): Member {
  const { key, label, description, no_template } = parameter;
  const templates = !no_template;
  const required = parameter.required && parameter.default === undefined;
  const common = { key, label, hint: description, required, default: parameter.default, templates };
  const any = (name: string): FormField => ({ type: 'any', label: name, templates, keepsSpelling: true });
  const text = (name: string): FormField => ({ type: 'text', label: name, templates });
  switch (parameter.type) {
    case 'message':
    case 'error': {
      const tone = parameter.type === 'error' ? 'bad' : 'info';
      return { key, label, type: 'custom', render: () => <Notice tone={tone}>{parameter.text}</Notice> };
    }
    case 'text':
      return { ...common, type: 'text', format: no_template ? 'code' : 'lines' };
    case 'html':
      return { ...common, type: 'text', format: 'lines', notation: HTML };
    case 'date':
      return { ...common, type: 'text', placeholder: '2027-03-01, or 2027-03-01T16:30:00Z' };
    case 'number':
      // The server knows whether a column keeps 12.50 as it is spelled.
      return { ...common, type: 'number', keepsSpelling: true };
    case 'boolean':
      return { ...common, type: 'boolean' };
    case 'text_list':
      return { ...common, type: 'list', item: text('Item') };
    case 'file_list':
      return { ...common, type: 'list', item: any('File') };
    case 'list':
    case 'object': {
      const item = parameter.columns ? { type: 'map' as const, label: 'Row', item: any('Value') } : any('Item');
      const list: FormField = { type: 'list', label: 'List', item, templates };
      const map: FormField = { type: 'map', label: 'Fields', item: any('Value'), templates };
      const variants = parameter.type === 'list' ? [list, map] : [map, list];
      return { ...common, type: 'union', variants: [...variants, { type: 'json', label: 'JSON' }] };
    }
    case 'dropdown':
    case 'multi_dropdown':
    case 'embedded':
      return {
        ...common,
        type: 'custom',
        templates: templates && parameter.type !== 'embedded',
        render: (props) => <Options {...props} parameter={parameter} {...context} />,
      };
    default:
      return { ...common, type: 'any', keepsSpelling: true };
  }
}

/** The source may give an option by its id or as `{id, label}`. */
function optionOf(value: Json): Option {
  const isPair = isObject(value) && value.id !== undefined;
  return isPair
    ? { id: value.id ?? null, label: asText(value.label ?? value.id) }
    : { id: value, label: asText(value) };
}

function Options(props: ControlProps & Context & { parameter: Parameter }): ReactNode {
  const { parameter, target, chosen, resolved, field, value, onChange } = props;
  const [search, searchBox] = useSearch(`Search ${field.label}`);
  const input = { ...target, input: chosen, parameter: parameter.key, search };
  const listed = useQuery({
    queryKey: ['options', stringifyJson(input)],
    queryFn: () => call('list_parameter_options', input),
    enabled: parameter.dynamic || parameter.type === 'embedded' || parameter.more_options !== undefined,
    placeholderData: keepPreviousData,
  });
  const multiple = parameter.type === 'multi_dropdown';
  const offered = listed.data?.data ?? parameter.options ?? [];
  // Text may be a label, which only the server can turn into its option.
  const given = typeof value === 'string' ? (resolved ?? value) : value;
  const current = given === undefined || given === null ? [] : (multiple ? [given].flat() : [given]).map(optionOf);
  const options = [...current.filter(({ id }) => !offered.some((each) => isSameJson(each.id, id))), ...offered];
  const written = (id: Json): Json => {
    const label = options.find((option) => isSameJson(option.id, id))?.label;
    // A label comes from the account. If it contains template syntax it is left out, so that it never runs.
    return isTemplate(label) ? { id } : { id, label };
  };
  const failed = listed.error ? [{ path: [], message: inPlainWords(listed.error.message) }] : [];
  return (
    <div className="stack close">
      <ChoiceControl
        {...props}
        field={{
          ...field,
          type: 'choice',
          look: undefined,
          multiple,
          options: options.map(({ id, label }) => ({ value: id, label })),
        }}
        value={multiple ? current.map(({ id }) => id) : current[0]?.id}
        onChange={(ids) => onChange(ids === undefined ? ids : multiple ? [ids].flat().map(written) : written(ids))}
        errors={props.errors.length > 0 ? props.errors : failed}
      />
      {(search || listed.data?.next_cursor) && searchBox}
      {parameter.pick_url && (
        <a href={parameter.pick_url} target="_blank" rel="noreferrer">
          Pick a file
        </a>
      )}
    </div>
  );
}
