import { Editor } from '../../support/editor';

export const editor = new Editor();
