import { quantileRows } from '../extension/core/result/details';
import { isWrong } from '../extension/core/result/output';
import type { Result } from '../extension/core/result/result';
import type { Section } from '../extension/core/result/sections';
import { comparedText } from '../extension/core/result/wording';
import { quantileList } from './distribution';
import { factList, prose, type Content } from './elements';
import { notice, noticeList } from './notices';

/** Mismatches are not shown here, but among the errors at the top of the page. */
export function referenceContent({ rows = [] }: Section, result: Result): Content {
  const { timing, problem } = result.reference ?? {};
  const notices = [
    ...(problem ? [notice('warning', prose(problem.cause), prose(problem.remedy))] : []),
    ...(result.output.compared ?? [])
      .filter((compared) => !isWrong(compared))
      .map((compared) => notice('good', prose(comparedText(compared)))),
  ];
  const quantiles = timing && timing.belowUs === undefined ? quantileRows(timing) : [];
  return [
    factList(rows, prose),
    quantiles.length > 0 && quantileList(quantiles, '', "The reference's quantiles"),
    noticeList(notices),
  ];
}
