// The types of each operation's input and result, derived from its definition.
import type { z } from 'zod';
import type { JsonObject } from '../core/json.ts';
import type { FetchId } from './fetch-id.ts';
import type { DefinedOperation } from './index.ts';
import type { ResultNamed } from './operation.ts';
import type { ListResult, ListType } from './results/resources.ts';

type ByName = { [Each in DefinedOperation as Each['name']]: Each };

export type OperationName = keyof ByName;

export type InputOf<Name extends OperationName> = z.input<ByName[Name]['input']>;

/**
 * The result of a call. That of `list` follows its `type`, and that of `fetch` follows an id made by `fetchId`.
 * A name that is known only at run time gives plain JSON.
 */
export type ResultOf<Name extends string, Input = unknown> = string extends Name
  ? JsonObject
  : [Name, Input] extends ['list', { type: infer Type extends ListType }]
    ? ListResult<Type>
    : [Name, Input] extends ['fetch', { id: FetchId<infer Result> }]
      ? Result
      : ResultNamed<ByName[Name & OperationName]['result']>;

/** `Input` with no keys beyond those of the operation. TypeScript does not check that for an inferred type parameter. */
export type Arguments<Name extends OperationName, Input> = Input &
  Record<Exclude<keyof Input, keyof InputOf<Name>>, never>;

/** A function that calls any operation, and whose input and result are typed by the operation's name. */
export type CallOperation = <Name extends OperationName, const Input extends InputOf<Name>>(
  name: Name,
  input: Arguments<Name, Input>,
) => Promise<ResultOf<Name, Input>>;
