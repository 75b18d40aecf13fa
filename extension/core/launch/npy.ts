import type { Scalar } from '../compile/scalars';

/** NumPy writes far shorter headers, and itself refuses longer ones. */
export const MAX_NPY_HEADER_BYTES = 16_384;

export interface NpyHeader {
  /** Absent for raw bytes, which is how NumPy saves bfloat16 and fp8. */
  readonly scalar: Scalar | undefined;
  readonly littleEndian: boolean;
  readonly dtype: string;
  readonly offsetBytes: number;
  readonly dataBytes: number;
}

const DTYPES: Record<string, Scalar> = {
  b1: 'bool',
  i1: 'i8',
  u1: 'u8',
  i2: 'i16',
  u2: 'u16',
  i4: 'i32',
  u4: 'u32',
  i8: 'i64',
  u8: 'u64',
  f2: 'f16',
  f4: 'f32',
  f8: 'f64',
  c8: 'f32',
  c16: 'f64',
};

/** Reads the start of a .npy file. Gives the reason as text when the file cannot be used. */
export function readNpyHeader(start: Uint8Array, fileBytes: number): NpyHeader | string {
  const text = Array.from(start, (byte) => String.fromCharCode(byte)).join('');
  if (text.startsWith('PK')) return 'it is a zip archive such as .npz or .pt. Save one array with `np.save`';
  if (!text.startsWith('\x93NUMPY') || start.length < 12) return 'it is not a .npy file';
  const view = new DataView(start.buffer, start.byteOffset);
  const offsetBytes = start[6] === 1 ? 10 + view.getUint16(8, true) : 12 + view.getUint32(8, true);
  if (offsetBytes > MAX_NPY_HEADER_BYTES)
    return `its header is over the limit of ${MAX_NPY_HEADER_BYTES >> 10} KiB`;
  if (offsetBytes > start.length) return 'its header is cut short';

  const header = text.slice(0, offsetBytes);
  const [, order, kind = '', size = ''] = /'descr': *'([<>|=]?)([a-zA-Z])(\d+)'/.exec(header) ?? [];
  const shape = /'shape': *\(([\d, L]*)\)/.exec(header)?.[1];
  if (shape === undefined) return 'its header has no shape';
  const dtype = kind + size;
  const scalar = DTYPES[dtype];
  if (!scalar && kind !== 'V') return 'it does not hold plain numbers';

  const sizes = Array.from(shape.matchAll(/\d+/g), Number);
  if (/'fortran_order': *True/.test(header) && sizes.filter((length) => length > 1).length > 1) {
    return 'it is in Fortran order. Save `np.ascontiguousarray(a)`';
  }
  const dataBytes = sizes.reduce((product, length) => product * length, Number(size));
  if (dataBytes === 0) return 'its array is empty';
  if (!(offsetBytes + dataBytes <= fileBytes))
    return `it is cut short, with ${fileBytes - offsetBytes} of ${dataBytes} bytes of data`;
  return { scalar, littleEndian: order !== '>', dtype, offsetBytes, dataBytes };
}
