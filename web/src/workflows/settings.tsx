import type { ReactNode } from 'react';
import type { Workflow } from '../../../src/catalogue/results/index.ts';
import { isSameJson, own } from '../../../src/core/json.ts';
import { type ControlProps, type Member, withMember } from '../forms/field.ts';
import { Control, Fields } from '../forms/fields.tsx';
import { membersOf } from '../forms/from-schema.ts';
import { type Part, PartForm, WithSettings } from './part-form.tsx';
import { withTimeZones } from './schedule-field.tsx';
import { type OpenStep, WithStepData } from './step-data.tsx';
import { placeAtEnd } from './step-places.ts';

const isSetting = (key: unknown): boolean => key !== 'trigger' && key !== 'steps';

const SETTINGS: Part = {
  name: 'settings',
  what: 'the settings',
  valueIn: (values) => withMember(values, 'trigger', undefined),
  edit(values, value) {
    const changed = Object.keys({ ...values, ...value }).filter(
      (key) => isSetting(key) && !isSameJson(own(values, key), own(value, key)),
    );
    return { ops: changed.map((key) => ({ path: [key], value: own(value, key) })), path: [] };
  },
  has: ([key]) => isSetting(key),
};

/** The output is worked out after the last step, so it can read what a new step there could. */
const AT_THE_END: Omit<OpenStep, 'workflow'> = {
  kind: { key: 'output', label: 'Output', icon: 'plug', callsApp: false, own: [], common: [], schema: {} },
  step: {},
  id: 'output',
  opsFor: () => [],
  place: placeAtEnd(),
};

export function SettingsTab({ workflow }: { workflow: Workflow }): ReactNode {
  const withData = (member: Member): Member => {
    if (member.key !== 'output') return member;
    const render = (props: ControlProps): ReactNode => (
      <WithStepData workflow={workflow} {...AT_THE_END}>
        <Control {...props} field={member} />
      </WithStepData>
    );
    return { key: member.key, label: member.label, type: 'custom', render };
  };
  return (
    <WithSettings id={workflow.id}>
      {(settings, schema) => {
        const members = membersOf(schema, { templates: true }).filter(({ key }) => isSetting(key));
        return (
          <div className="card">
            <PartForm workflow={workflow} settings={settings} part={SETTINGS} submit="Save settings">
              {(values, onChange, errors) => (
                <Fields
                  of={members.map(withTimeZones).map(withData)}
                  values={values}
                  onChange={onChange}
                  errors={errors}
                />
              )}
            </PartForm>
          </div>
        );
      }}
    </WithSettings>
  );
}
