import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { cellChanges, columnsIn, countOfRows, type RowChange, titleOfChange } from '../../../src/asks/row-change.ts';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Ask } from '../../../src/catalogue/results/index.ts';
import { type Json, type JsonObject, own } from '../../../src/core/json.ts';
import { call } from '../api/call.ts';
import { Failure } from '../ui/feedback.tsx';
import { Exact, Value } from '../ui/value.tsx';

/** The row that an ask would change, and the rows of a bulk write. */
export function AskRows({ ask }: { ask: Ask }): ReactNode {
  return (
    <>
      {ask.change && <Change of={ask.change} />}
      {ask.rows && <BulkRows key={ask.revision} ask={ask} total={ask.rows.count} />}
    </>
  );
}

function Change({ of }: { of: RowChange }): ReactNode {
  const cells = cellChanges(of);
  const heads = ['Column', ...(of.before ? ['Now'] : []), ...(of.after ? ['Will be'] : [])];
  return (
    <section className="stack tight" aria-label={of.rows ? 'Overwritten' : 'The row'}>
      <h3>{titleOfChange(of)}</h3>
      {cells.length > 0 && (
        <Table heads={heads}>
          {cells.map(({ column, before, after, isChanged }) => (
            <tr key={column} className={isChanged ? 'changed' : undefined}>
              <th scope="row">
                <Exact text={column} />
              </th>
              {of.before && <Cell of={before} />}
              {of.after && <Cell of={after} />}
            </tr>
          ))}
        </Table>
      )}
      {of.rows && <RowsTable rows={of.rows as JsonObject[]} />}
    </section>
  );
}

function BulkRows({ ask, total }: { ask: Ask; total: number }): ReactNode {
  // Pages differ in length where rows are large, so going back retraces the steps.
  const [starts, setStarts] = useState([0]);
  const start = starts.at(-1) ?? 0;
  const { data, error } = useQuery({
    queryKey: ['ask rows', ask.id, ask.revision, start],
    queryFn: () => call('fetch', { id: fetchId('ask', ask.id, 'rows'), cursor: String(start) }),
    placeholderData: keepPreviousData,
  });
  const rows = (data?.items ?? []) as JsonObject[];
  const first = data?.first_row ?? 1;
  const goTo = (number: number): void => {
    if (Number.isInteger(number) && number >= 1 && number <= total) setStarts([...starts, number - 1]);
  };
  return (
    <section className="stack tight" aria-label="Rows">
      <h3>{countOfRows(total)}</h3>
      <Failure error={error} />
      <RowsTable key={first} rows={rows} first={first} />
      {data && rows.length < total && (
        <div className="row pager">
          <button
            type="button"
            className="button"
            disabled={starts.length < 2}
            onClick={() => setStarts(starts.slice(0, -1))}
          >
            Back
          </button>
          <button
            type="button"
            className="button"
            disabled={!data.next_cursor}
            onClick={() => goTo(first + rows.length)}
          >
            Next rows
          </button>
          <input
            inputMode="numeric"
            aria-label="Go to row"
            placeholder="Go to row"
            onKeyDown={(event) => {
              if (event.key !== 'Enter') return;
              event.preventDefault();
              goTo(Number(event.currentTarget.value.replace(/\D/g, '')));
            }}
          />
          <small role="status">
            Rows {first} to {first + rows.length - 1}
          </small>
        </div>
      )}
    </section>
  );
}

/** The rows are numbered if `first` is given. */
function RowsTable({ rows, first }: { rows: JsonObject[]; first?: number }): ReactNode {
  const columns = columnsIn(rows);
  if (rows.length === 0) return null;
  return (
    <Table heads={first ? ['Row', ...columns] : columns}>
      {rows.map((row, at) => (
        <tr key={at}>
          {first && <th scope="row">{first + at}</th>}
          {columns.map((name) => (
            <Cell key={name} of={own(row, name)} />
          ))}
        </tr>
      ))}
    </Table>
  );
}

function Table({ heads, children }: { heads: string[]; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <div className="table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {heads.map((name, at) => (
              <th key={at} scope="col">
                <Exact text={name} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

function Cell({ of }: { of: Json | undefined }): ReactNode {
  return <td>{of !== undefined && <Value of={of} />}</td>;
}
