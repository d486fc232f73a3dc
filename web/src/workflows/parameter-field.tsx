import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useRef, useState } from 'react';
import type { Option, Field as Parameter } from '../../../src/catalogue/results/index.ts';
import { messageOf } from '../../../src/core/fault.ts';
import { asText, isObject, type Json, type JsonObject, stringifyJson } from '../../../src/core/json.ts';
import { call } from '../api/call.ts';
import { Notice } from '../ui/feedback.tsx';
import { Field } from '../ui/form.tsx';
import { useSearch } from '../ui/list.tsx';
import { isTemplate, type Notation, notationOf, textOf, valueIn } from './step-values.ts';

export type Target = { app: string; action: string; connection: string };

interface ParameterProps {
  field: Parameter;
  target: Target;
  /** The values that its options depend on. */
  chosen: JsonObject;
  /** The value that the source has. */
  written: Json | undefined;
  value: Json | undefined;
  /** `value` as the server resolved it, with a label replaced by its id. */
  resolved: Json | undefined;
  error?: string;
  onChange: (value: Json | undefined) => void;
}

const CHOSEN_TYPES = ['boolean', 'dropdown', 'multi_dropdown', 'embedded'];
const YES_NO: Option[] = [
  { id: true, label: 'Yes' },
  { id: false, label: 'No' },
];
const HINTS: Partial<Record<Notation, string>> = { lines: 'One on each line.', json: 'Written as JSON.' };

export function ParameterField(props: ParameterProps): ReactNode {
  const { field, value, onChange } = props;
  const [isTyped, setTyped] = useState(isTemplate(value));
  if (field.type === 'message' || field.type === 'error')
    return <Notice tone={field.type === 'error' ? 'bad' : 'info'}>{field.text}</Notice>;
  if (!CHOSEN_TYPES.includes(field.type)) return <Typed {...props} />;
  const swap = (): void => {
    onChange(undefined);
    setTyped(!isTyped);
  };
  return (
    <div className="parameter">
      {isTyped ? <Typed {...props} /> : <Chosen {...props} />}
      {field.pick_url && (
        <a href={field.pick_url} target="_blank" rel="noreferrer">
          Pick a file
        </a>
      )}
      {!field.no_template && field.type !== 'embedded' && (
        <button type="button" className="link" onClick={swap}>
          {isTyped ? 'Choose from a list' : 'Use a template'}
        </button>
      )}
    </div>
  );
}

function Typed({ field, written, value, error, onChange }: ParameterProps): ReactNode {
  const { type } = field;
  const [notation, setNotation] = useState(notationOf(type, value));
  const [firstText] = useState(textOf(type, notation, value));
  const [syntaxError, setSyntaxError] = useState('');
  const box = useRef<HTMLTextAreaElement>(null);
  const read = (as: Notation): void => {
    let cause = '';
    try {
      onChange(valueIn(type, as, box.current?.value ?? '', written));
    } catch (error) {
      cause = messageOf(error);
    }
    // This blocks submitting. Otherwise the form would save the last text that could be parsed.
    box.current?.setCustomValidity(cause);
    setSyntaxError(cause);
    setNotation(as);
  };
  const hint = [field.description, HINTS[notation]].filter(Boolean).join(' ');
  return (
    <div className="parameter">
      <Field label={field.label} optional={!field.required} error={syntaxError || error} hint={hint}>
        <textarea
          ref={box}
          rows={1}
          className={notation === 'json' || field.no_template ? 'mono' : undefined}
          defaultValue={firstText}
          placeholder={textOf(type, notation, field.default)}
          onChange={() => read(notation)}
        />
      </Field>
      {type === 'reference' && (
        <button type="button" className="link" onClick={() => read(notation === 'json' ? 'text' : 'json')}>
          {notation === 'json' ? 'Take as text' : 'Take as JSON'}
        </button>
      )}
    </div>
  );
}

/** The source may give an option by its id or as `{id, label}`. */
function optionOf(value: Json): Option {
  const isPair = isObject(value) && value.id !== undefined;
  return isPair
    ? { id: value.id ?? null, label: asText(value.label ?? value.id) }
    : { id: value, label: asText(value) };
}

function Chosen({ field, target, chosen, value, resolved, error, onChange }: ParameterProps): ReactNode {
  const [search, searchBox] = useSearch(`Search ${field.label}`);
  const input = { ...target, input: chosen, parameter: field.key, search };
  const listed = useQuery({
    queryKey: ['options', stringifyJson(input)],
    queryFn: () => call('list_parameter_options', input),
    enabled: field.dynamic || field.type === 'embedded' || field.more_options !== undefined,
    placeholderData: keepPreviousData,
  });
  const isMulti = field.type === 'multi_dropdown';
  const keyOf = ({ id }: Option): string => stringifyJson(id);
  const offered = field.type === 'boolean' ? YES_NO : (listed.data?.data ?? field.options ?? []);
  // Text may be a label, which only the server can turn into its option.
  const given = typeof value === 'string' ? (resolved ?? value) : value;
  const current = given === undefined || given === null ? [] : (isMulti ? [given].flat() : [given]).map(optionOf);
  const options = [...current.filter((one) => !offered.some((each) => keyOf(each) === keyOf(one))), ...offered];
  const choose = (select: HTMLSelectElement): void => {
    const keys = [...select.selectedOptions].map((option) => option.value);
    const picked = options.filter((option) => keys.includes(keyOf(option)));
    // A label comes from the account. If it contains template syntax it is left out, so that it never runs.
    const values = picked.map((option) =>
      field.type === 'boolean' ? option.id : isTemplate(option.label) ? { id: option.id } : option,
    );
    onChange(isMulti && values.length > 0 ? values : values[0]);
  };
  return (
    <>
      <Field
        label={field.label}
        optional={!field.required}
        error={error ?? listed.error?.message}
        hint={field.description}
      >
        <select
          multiple={isMulti}
          value={isMulti ? current.map(keyOf) : (current.map(keyOf)[0] ?? '')}
          onChange={(event) => choose(event.target)}
        >
          {!isMulti && (
            <option value="">{field.default === undefined ? 'Choose…' : `Default: ${asText(field.default)}`}</option>
          )}
          {options.map((option) => (
            <option key={keyOf(option)} value={keyOf(option)}>
              {option.label}
            </option>
          ))}
        </select>
      </Field>
      {(search || listed.data?.next_cursor) && searchBox}
    </>
  );
}
