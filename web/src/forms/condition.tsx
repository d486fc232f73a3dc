import { X } from 'lucide-react';
import { type ReactNode, useContext } from 'react';
import { asText } from '../../../src/core/json.ts';
import { Field, keysOf } from '../ui/form.tsx';
import { AddRow, IconButton, Rows } from './collections.tsx';
import {
  COMPARISONS,
  type Comparison,
  type Rule,
  type Rules,
  rulesOf,
  takesValue,
  textOfRules,
} from './condition-rules.ts';
import { DataToolsContext, useEntry, useProblem } from './control.ts';
import { type ControlProps, isTemplate, type Path, type PlainField, type Value } from './field.ts';
import { TextControl } from './text.tsx';

const BLANK: Rule = { left: '', comparison: '==', right: '' };

/** Rows of comparisons. A condition that rows cannot show is edited as text. */
export function ConditionControl(props: ControlProps<PlainField>): ReactNode {
  const { field, value, onChange, errors, path } = props;
  const data = useContext(DataToolsContext);
  const entryOf = (given: Value): Rules | undefined =>
    given === undefined ? { join: 'and', rules: field.required ? [BLANK] : [] } : rulesOf(asText(given));
  const [entry, enter] = useEntry(value, entryOf, onChange);
  const preview = data && value !== undefined && entry?.rules.some(({ left }) => !left) !== true && (
    <data.Preview path={path} condition={asText(value)} />
  );
  const swap = (label: string, next: Rules | undefined): ReactNode => (
    <button type="button" className="link" onClick={() => enter(next, value)}>
      {label}
    </button>
  );
  if (!entry) {
    const rows = entryOf(value);
    const append = (picked: string): void => enter(undefined, `${asText(value ?? '')} ${picked}`.trim());
    return (
      <div className="stack close">
        <TextControl
          {...props}
          field={{ ...field, type: 'text', format: 'code', templates: false }}
          onChange={(next) => enter(undefined, next)}
          tools={
            <>
              {data && <data.Picker label={field.label} path={path} onPick={append} />}
              {rows && swap('Edit as rules', rows)}
            </>
          }
        />
        {preview}
      </div>
    );
  }
  const { join, rules } = entry;
  const set = (next: Rules): void => enter(next, textOfRules(next) || undefined);
  return (
    <Rows field={field} errors={errors} tools={rules.length > 0 && swap('Edit as text', undefined)}>
      {rules.length > 1 && (
        <select
          aria-label="Rules that must hold"
          value={join}
          onChange={(event) => set({ rules, join: event.target.value as Rules['join'] })}
        >
          <option value="and">All of these hold</option>
          <option value="or">Any of these holds</option>
        </select>
      )}
      {rules.map((rule, index) => (
        <fieldset key={index} className="item" aria-label={`Rule ${index + 1}`}>
          <RuleRow rule={rule} path={path} onChange={(next) => set({ join, rules: rules.with(index, next) })} />
          <span className="row-buttons">
            <IconButton
              icon={X}
              label={`Remove rule ${index + 1}`}
              onClick={() => set({ join, rules: rules.toSpliced(index, 1) })}
            />
          </span>
        </fieldset>
      ))}
      <AddRow what="rule" count={rules.length} onAdd={() => set({ join, rules: [...rules, BLANK] })} />
      {preview}
    </Rows>
  );
}

function RuleRow({ rule, path, onChange }: { rule: Rule; path: Path; onChange(rule: Rule): void }): ReactNode {
  const { left, comparison, right } = rule;
  const data = useContext(DataToolsContext);
  const [leftRef, leftProblem] = useProblem(left.trim() ? undefined : 'Pick the data to compare, or remove this rule.');
  const isMixed = takesValue(comparison) && isTemplate(right) && !/^\{\{[^{}]*\}\}$/.test(right.trim());
  const [rightRef, rightProblem] = useProblem(
    isMixed ? 'Compare with either a fixed value or one piece of data.' : undefined,
  );
  const picker = (label: string, onPick: (picked: string) => void): ReactNode =>
    data && <data.Picker label={label} path={path} onPick={onPick} />;
  return (
    <div className="parts">
      <Field label="Data" error={leftProblem} tools={picker('Data', (picked) => onChange({ ...rule, left: picked }))}>
        <input
          ref={leftRef}
          value={left}
          autoCapitalize="off"
          spellCheck={false}
          onChange={(event) => onChange({ ...rule, left: event.target.value })}
        />
      </Field>
      <Field label="Comparison">
        <select
          value={comparison}
          onChange={(event) => onChange({ ...rule, comparison: event.target.value as Comparison })}
        >
          {keysOf(COMPARISONS).map((each) => (
            <option key={each} value={each}>
              {COMPARISONS[each]}
            </option>
          ))}
        </select>
      </Field>
      {takesValue(comparison) && (
        <Field
          label="Value"
          hint={/^(not )?in$/.test(comparison) ? 'Put commas between them.' : undefined}
          error={rightProblem}
          tools={picker('Value', (picked) => onChange({ ...rule, right: `{{ ${picked} }}` }))}
        >
          <input
            ref={rightRef}
            value={right}
            autoCapitalize="off"
            onChange={(event) => onChange({ ...rule, right: event.target.value })}
          />
        </Field>
      )}
    </div>
  );
}
