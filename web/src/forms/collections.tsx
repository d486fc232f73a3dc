// Lists and maps: rows that the person adds, orders and removes.
import { ArrowDown, ArrowUp, type LucideIcon, Plus, X } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { Choices, Field } from '../ui/form.tsx';
import { useEntry, useProblem } from './control.ts';
import {
  blankOf,
  type ControlProps,
  errorsUnder,
  type ListField,
  type MapField,
  messageOfAll,
  objectIn,
  type PlainField,
  type Value,
} from './field.ts';
import { Control } from './fields.tsx';

/** `id` keeps a row's controls, and so their focus, with it as it moves. */
interface Row {
  id: number;
  name: string;
  value: Value;
}

let rowsMade = 0;

function rowOf(value: Value, name = ''): Row {
  return { id: ++rowsMade, name, value };
}

export function IconButton(props: { icon: LucideIcon; label: string; onClick(): void; isOff?: boolean }): ReactNode {
  const { icon: Icon, label, onClick, isOff } = props;
  // A disabled button would lose the focus when its row reaches the end.
  return (
    <button
      type="button"
      className="button quiet"
      title={label}
      aria-disabled={isOff}
      onClick={isOff ? undefined : onClick}
    >
      <Icon />
      <span className="unseen">{label}</span>
    </button>
  );
}

/** The button that adds a row. The focus goes to a row that is added, and comes here from one that is removed. */
export function AddRow({ what, count, onAdd }: { what: string; count: number; onAdd(): void }): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const before = useRef(count);
  useEffect(() => {
    const { current } = button;
    if (count > before.current && document.activeElement === current)
      current?.previousElementSibling?.querySelector<HTMLElement>('input, select, textarea')?.focus();
    else if (count < before.current && document.activeElement === document.body) current?.focus();
    before.current = count;
  }, [count]);
  return (
    <button ref={button} type="button" className="button quiet add" onClick={onAdd}>
      <Plus /> Add {what}
    </button>
  );
}

type RowsProps = Pick<ControlProps<ListField | MapField | PlainField>, 'field' | 'errors' | 'tools'> & {
  children: ReactNode;
};

/** The frame around a field's rows. `errors` are those that no row shows. */
export function Rows({ field: { label, hint, required }, errors, tools, children }: RowsProps): ReactNode {
  return (
    <Choices
      className="group"
      legend={label}
      hint={hint}
      optional={!required}
      error={messageOfAll(errors)}
      tools={tools}
    >
      {children}
    </Choices>
  );
}

export function ListControl({ field, value, onChange, errors, path, tools }: ControlProps<ListField>): ReactNode {
  const { item, required } = field;
  const blank = (): Row => rowOf(item.type === 'object' ? blankOf(item) : undefined);
  const rowsOf = (given: Value): Row[] => {
    const rows = (Array.isArray(given) ? given : given === undefined || given === null ? [] : [given]).map((each) =>
      rowOf(each),
    );
    return rows.length === 0 && required && item.type !== 'object' ? [blank()] : rows;
  };
  const [rows, enter] = useEntry(value, rowsOf, onChange);
  const filled = rows.filter((row) => row.value !== undefined);
  const set = (next: Row[]): void => {
    const items = next.flatMap((row) => (row.value === undefined ? [] : [row.value]));
    enter(next, items.length > 0 || required ? items : undefined);
  };
  const move = (from: number, to: number): void => set(rows.toSpliced(from, 1).toSpliced(to, 0, rows[from] as Row));
  const isOwn = ({ path: [index] }: { path: readonly unknown[] }): boolean => !filled[Number(index)];
  return (
    <Rows field={field} errors={errors.filter(isOwn)} tools={tools}>
      {rows.map((row, index) => {
        const name = `${item.label} ${index + 1}`;
        const at = filled.indexOf(row);
        return (
          <div key={row.id} className="item">
            <Control
              field={{ ...item, label: name, required: true }}
              value={row.value}
              onChange={(next) => set(rows.with(index, { ...row, value: next }))}
              errors={errorsUnder(errors, at)}
              path={[...path, Math.max(at, 0)]}
            />
            <span className="row-buttons">
              {rows.length > 1 && (
                <>
                  <IconButton
                    icon={ArrowUp}
                    label={`Move ${name} up`}
                    isOff={index === 0}
                    onClick={() => move(index, index - 1)}
                  />
                  <IconButton
                    icon={ArrowDown}
                    label={`Move ${name} down`}
                    isOff={index === rows.length - 1}
                    onClick={() => move(index, index + 1)}
                  />
                </>
              )}
              <IconButton icon={X} label={`Remove ${name}`} onClick={() => set(rows.toSpliced(index, 1))} />
            </span>
          </div>
        );
      })}
      {rows.length < (field.max ?? Number.POSITIVE_INFINITY) && (
        <AddRow what={item.label.toLowerCase()} count={rows.length} onAdd={() => set([...rows, blank()])} />
      )}
    </Rows>
  );
}

export function MapControl({ field, value, onChange, errors, path, tools }: ControlProps<MapField>): ReactNode {
  const rowsOf = (given: Value): Row[] => Object.entries(objectIn(given)).map(([name, each]) => rowOf(each, name));
  const [rows, enter] = useEntry(value, rowsOf, onChange);
  const set = (next: Row[]): void => {
    const members = next
      .filter(({ name }) => name !== '')
      .map((row) => [row.name, row.value === undefined ? '' : row.value]);
    enter(next, members.length > 0 || field.required ? Object.fromEntries(members) : undefined);
  };
  const own = errors.filter(({ path: [key] }) => !rows.some(({ name }) => name === key));
  return (
    <Rows field={field} errors={own} tools={tools}>
      {rows.map((row, index) => (
        <div key={row.id} className="item named">
          <NameInput
            name={row.name}
            isTaken={rows.findIndex(({ name }) => name === row.name) < index}
            onChange={(name) => set(rows.with(index, { ...row, name }))}
          />
          <Control
            field={{ ...field.item, label: row.name ? `Value of ${row.name}` : 'Value' }}
            value={row.value}
            onChange={(next) => set(rows.with(index, { ...row, value: next }))}
            errors={errorsUnder(errors, row.name)}
            path={[...path, row.name]}
          />
          <span className="row-buttons">
            <IconButton
              icon={X}
              label={`Remove ${row.name || 'this field'}`}
              onClick={() => set(rows.toSpliced(index, 1))}
            />
          </span>
        </div>
      ))}
      <AddRow what="field" count={rows.length} onAdd={() => set([...rows, rowOf(undefined)])} />
    </Rows>
  );
}

function NameInput({
  name,
  isTaken,
  onChange,
}: {
  name: string;
  isTaken: boolean;
  onChange(name: string): void;
}): ReactNode {
  const taken = isTaken ? 'Another field has this name.' : undefined;
  const [ref, problem] = useProblem(name === '' ? 'Name this field, or remove it.' : taken);
  return (
    <Field label="Field name" error={problem}>
      <input
        ref={ref}
        value={name}
        autoCapitalize="off"
        spellCheck={false}
        onChange={(event) => onChange(event.target.value)}
      />
    </Field>
  );
}
