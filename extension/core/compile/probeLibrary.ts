// C++ that describes types and constants at compile time. It stands in the user's file, where any
// plain name may be a macro, so every name starts with kl_.
import type { Question } from './questions';

export const USUAL_FIELDS = 32;
export const MAX_FIELDS = 512;

const BASICS = String.raw`
#define KL_FN __host__ __device__ constexpr
#define KL_ANSWER __device__ __attribute__((used, unused))
template <class kl_T> struct kl_bare { using kl_type = kl_T; };
template <class kl_T> struct kl_bare<const kl_T> : kl_bare<kl_T> {};
template <class kl_T> struct kl_bare<volatile kl_T> : kl_bare<kl_T> {};
template <class kl_T> struct kl_bare<const volatile kl_T> : kl_bare<kl_T> {};
template <class kl_T> struct kl_bare<kl_T* __restrict__> : kl_bare<kl_T*> {};
template <class kl_T> struct kl_bare<kl_T&> : kl_bare<kl_T> {};
template <class kl_T> using kl_bare_t = typename kl_bare<kl_T>::kl_type;

template <class kl_T, class = void> struct kl_size { static constexpr unsigned long long kl_value = 0; };
template <> struct kl_size<void> { static constexpr unsigned long long kl_value = 0; };
template <class kl_T> struct kl_size<kl_T, decltype(void(sizeof(kl_T)))> {
  static constexpr unsigned long long kl_value = sizeof(kl_T);
};

template <char kl_letter, class kl_T = void> struct kl_is {
  static constexpr char kl_value = kl_letter;
  using kl_inner = kl_bare_t<kl_T>;
};
template <class kl_T, bool = __is_enum(kl_T)> struct kl_kind : kl_is<'s'> {};
template <class kl_T> struct kl_kind<kl_T, true> : kl_kind<__underlying_type(kl_T)> {};
template <class kl_T> struct kl_kind<kl_T*, false> : kl_is<'p', kl_T> {};
template <class kl_T, unsigned long kl_n> struct kl_kind<kl_T[kl_n], false> : kl_is<'a', kl_T> {};
${Object.entries({
  b: ['bool'],
  f: ['float', 'double'],
  i: ['char', 'signed char', 'short', 'int', 'long', 'long long'],
  u: ['unsigned char', 'unsigned short', 'unsigned', 'unsigned long', 'unsigned long long'],
})
  .flatMap(([letter, types]) =>
    types.map((type) => `template <> struct kl_kind<${type}> : kl_is<'${letter}'> {};`),
  )
  .join('\n')}

// The table gets a row for each type. A table with no room only counts the rows. NVRTC before 12.2 cannot
// read a function's name in a constant expression, so a row points to it.
struct kl_row { unsigned long long kl_letter, kl_bytes, kl_fields; const char* kl_spelled; const void* kl_at; };
template <int kl_room> struct kl_list { kl_row kl_each[kl_room + 1]; };
template <int kl_room> struct kl_table {
  kl_list<kl_room> kl_rows = {};
  int kl_length = 0;
};
template <class kl_T> KL_FN const char* kl_name() { return __PRETTY_FUNCTION__; }
template <class kl_T, int kl_room>
KL_FN void kl_add(kl_table<kl_room>& kl_out, unsigned char kl_letter, unsigned kl_fields, const void* kl_at) {
  if (kl_room) kl_out.kl_rows.kl_each[kl_out.kl_length] = {kl_letter, kl_size<kl_T>::kl_value, kl_fields, kl_name<kl_T>(), kl_at};
  kl_out.kl_length++;
}
template <class kl_T, int kl_room> KL_FN void kl_describe(kl_table<kl_room>& kl_out, const void* kl_at = nullptr) {
  constexpr char kl_letter = kl_kind<kl_T>::kl_value;
  kl_add<kl_T>(kl_out, kl_letter, 0, kl_at);
  if constexpr (kl_letter == 'p' || kl_letter == 'a') kl_describe<typename kl_kind<kl_T>::kl_inner>(kl_out);
}
template <int kl_room, class... kl_T> KL_FN kl_table<kl_room> kl_write_types() {
  kl_table<kl_room> kl_out;
  (kl_describe<kl_bare_t<kl_T>>(kl_out), ...);
  return kl_out;
}
template <class... kl_T> KL_FN auto kl_types(void (*)(kl_T...)) {
  return kl_write_types<kl_write_types<0, kl_T...>().kl_length, kl_T...>().kl_rows;
}
template <class kl_T> KL_FN auto kl_type_of() { return kl_write_types<kl_write_types<0, kl_T>().kl_length, kl_T>().kl_rows; }

// A number is widened, as is whatever converts to one. Any other object keeps its bytes.
struct kl_number { long long kl_letter, kl_bytes, kl_whole; double kl_real; };
template <class kl_T> struct kl_object { alignas(256) char kl_letter; alignas(256) kl_T kl_value; };
template <class kl_T> KL_FN auto kl_constant(kl_T kl_v, long) { return kl_object<kl_T>{'o', kl_v}; }
template <class kl_T, class = decltype(static_cast<double>(*static_cast<kl_T*>(nullptr)))>
KL_FN kl_number kl_constant(kl_T kl_v, int) {
  constexpr char kl_letter = kl_kind<kl_T>::kl_value;
  if constexpr (kl_letter == 'i' || kl_letter == 'u' || kl_letter == 'b') {
    return {kl_letter, sizeof(kl_T), static_cast<long long>(kl_v), 0};
  } else {
    return {kl_letter, sizeof(kl_T), 0, static_cast<double>(kl_v)};
  }
}

#define KL_SPELL(...) #__VA_ARGS__
#define KL_EXPAND(...) KL_SPELL(__VA_ARGS__)
KL_FN bool kl_same(const char* kl_a, const char* kl_b) { return *kl_a == *kl_b && (!*kl_a || kl_same(kl_a + 1, kl_b + 1)); }
`;

function forEachFieldCount(
  most: number,
  write: (count: number, list: (item: (i: number) => string) => string) => string,
): string {
  return Array.from({ length: most }, (_, i) =>
    write(i + 1, (item) => Array.from({ length: i + 1 }, (__, field) => item(field)).join(', ')),
  ).join('\n');
}

// A field's offset cannot be computed in a constant expression. Its address in a variable can, and PTX
// shows that as an offset.
const NAMED_FIELDS = String.raw`
template <class, int> struct kl_parameter { using kl_type = int; };
template <class kl_T, class... kl_Rest> struct kl_parameter<void (*)(kl_T, kl_Rest...), 0> { using kl_type = kl_T; };
template <int kl_n, class kl_T, class... kl_Rest> struct kl_parameter<void (*)(kl_T, kl_Rest...), kl_n>
    : kl_parameter<void (*)(kl_Rest...), kl_n - 1> {};

template <class kl_T> union kl_place { char kl_none; kl_bare_t<kl_T> kl_value; KL_FN kl_place() : kl_none() {} };

template <int kl_room, class kl_V, class... kl_F> KL_FN kl_table<kl_room> kl_named(kl_V& kl_v, kl_F&... kl_f) {
  kl_table<kl_room> kl_out;
  kl_add<kl_V>(kl_out, __is_trivially_constructible(kl_V) ? 'z' : 's', sizeof...(kl_F), kl_room ? (const void*)&kl_v : nullptr);
  (kl_describe<kl_bare_t<kl_F>>(kl_out, kl_room ? (const void*)&kl_f : nullptr), ...);
  return kl_out;
}
template <class kl_T> KL_FN auto kl_defaults() {
  if constexpr (__is_trivially_constructible(kl_T)) return 'z';
  else return kl_object<kl_T>{'o', kl_T{}};
}
`;

// Structured bindings reach fields without knowing their names.
const countedFields = (most: number): string => String.raw`
template <int kl_n> struct kl_arity {};
template <class kl_T, int kl_n, class = void> struct kl_takes { static constexpr bool kl_value = false; };
${forEachFieldCount(most + 1, (count, list) => `template <class kl_T> struct kl_takes<kl_T, ${count}, decltype(void(kl_T{${list(() => '{}')}}))> { static constexpr bool kl_value = true; };`)}
template <class kl_T, int kl_least = 0, int kl_most = ${most + 1}> KL_FN int kl_count() {
  constexpr int kl_middle = (kl_least + kl_most + 1) / 2;
  if constexpr (kl_least == kl_most || !__is_aggregate(kl_T)) return kl_least;
  else if constexpr (kl_takes<kl_T, kl_middle>::kl_value) return kl_count<kl_T, kl_middle, kl_most>();
  else return kl_count<kl_T, kl_least, kl_middle - 1>();
}

// Detects a container such as std::array, whose structured bindings are its elements and not its fields.
template <class kl_T, class = typename kl_T::value_type, class = typename kl_T::iterator> KL_FN bool kl_is_container(int) { return true; }
template <class kl_T> KL_FN bool kl_is_container(long) { return false; }

template <int kl_room> struct kl_walker : kl_table<kl_room> {
  template <int kl_expected = 0, class kl_V> KL_FN void kl_walk(kl_V& kl_v) {
    using kl_T = kl_bare_t<kl_V>;
    constexpr char kl_letter = kl_kind<kl_T>::kl_value;
    const void* kl_at = kl_room ? (const void*)&kl_v : nullptr;
    if constexpr (kl_letter == 'a') {
      kl_add<kl_T>(*this, 'a', 1, kl_at);
      kl_walk(kl_v[0]);
    } else if constexpr (kl_letter != 's' || __is_union(kl_T) || kl_is_container<kl_T>(0)) {
      kl_describe<kl_T>(*this, kl_at);
    } else if constexpr (kl_count<kl_T>() > ${most}) {
      kl_add<kl_T>(*this, 'm', 0, kl_at);
    } else {
      constexpr int kl_counted = kl_count<kl_T>();
      constexpr int kl_n = kl_counted > 0 ? kl_counted : kl_expected;
      kl_add<kl_T>(*this, __is_trivially_constructible(kl_T) ? 'z' : 's', kl_n, kl_at);
      if constexpr (kl_n > 0) kl_fields(kl_v, kl_arity<kl_n>{});
    }
  }
  template <class... kl_V> KL_FN void kl_walk_all(kl_V&... kl_v) { (kl_walk(kl_v), ...); }
${forEachFieldCount(most, (count, list) => {
  const fields = list((i) => `kl_${i}`);
  return `  template <class kl_V> KL_FN void kl_fields(kl_V& kl_v, kl_arity<${count}>) { auto& [${fields}] = kl_v; kl_walk_all(${fields}); }`;
})}
};
template <int kl_room, int kl_expected, class kl_V> KL_FN kl_walker<kl_room> kl_layout(kl_V& kl_v) {
  kl_walker<kl_room> kl_out;
  kl_out.template kl_walk<kl_expected>(kl_v);
  return kl_out;
}
`;

/** The code for layouts slows a compile down, so only what the questions need is included. */
export function probeLibrary(questions: readonly Question[]): string {
  const layouts = questions.filter(({ kind }) => kind === 'layout');
  const limits = layouts.flatMap(({ names, mostFields = USUAL_FIELDS }) => (names ? [] : mostFields));
  return (
    BASICS +
    (layouts.length > 0 ? NAMED_FIELDS : '') +
    (limits.length > 0 ? countedFields(Math.max(...limits)) : '')
  );
}
