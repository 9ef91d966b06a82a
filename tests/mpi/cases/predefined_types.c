/* Every predefined type with every operation that MPI defines on it, against a reference that shares no code with
 * Tutti. Values are such that floating-point results are exact in any order. */
#include <float.h>

#include "harness/call.h"

#ifdef __SIZEOF_FLOAT128__
typedef __float128 Quad;
#else
typedef long double Quad;
#endif

typedef enum { SIGNED, UNSIGNED, TRUTH, REAL, LONG_REAL } Format;
enum { ADDS = 1, ORDERS = 2, DECIDES = 4, MASKS = 8, LOCATES = 16, C_INTEGER = 15, INTEGER = 11, FLOATING = 3 };

/* An element is one number or two: a complex number, or a value and its location. */
typedef struct {
  MPI_Datatype type;
  int operations;
  Format format;
  int numbers;
  bool int_location;
  int size; /* of the first number */
} Basic;

typedef struct {
  int64_t first, second;
} Value;

static void store(unsigned char* to, Format format, int size, int64_t v) {
  if (format == LONG_REAL)
    memcpy(to, &(long double){v}, size);
  else if (format == REAL)
    memcpy(to, size == 4 ? (void*)&(float){v} : size == 8 ? (void*)&(double){v} : (void*)&(Quad){v}, size);
  else
    memcpy(to,
           size == 1   ? (void*)&(int8_t){v}
           : size == 2 ? (void*)&(int16_t){v}
           : size == 4 ? (void*)&(int32_t){v}
                       : (void*)&v,
           size);
}

static bool is_logical(MPI_Op op) { return op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR; }

static Value contribution(const Basic* b, MPI_Op op, uint32_t stream, int owner, int i) {
  const uint32_t dice = mix(stream + owner, i);
  const int64_t sign = dice & 16 ? 1 : -1;
  const uint64_t bits = (uint64_t)dice << 32 | mix(dice, 0);
  if (b->operations == LOCATES) return (Value){(int)(dice % 3) - 1, dice >> 8 & 1023};       /* many ties */
  if (b->numbers == 2) return dice & 1 ? (Value){2 * sign, sign} : (Value){-sign, 2 * sign}; /* no product has a zero */
  if (b->format >= REAL) return (Value){sign * (1 + dice % 4)};
  if (is_logical(op) && dice % (ranks + 1) == 0) return (Value){op == MPI_LOR};
  if (b->format == TRUTH || (is_logical(op) && (ranks == 1 || owner == 0))) return (Value){op != MPI_LOR};
  if (op == MPI_LOR) return (Value){0};
  const int spare = 64 - 8 * b->size;
  return (Value){b->format == SIGNED ? (int64_t)bits >> spare : (int64_t)(bits >> spare)};
}

static Value combine(const Basic* b, MPI_Op op, Value x, Value y) {
  const uint64_t p = x.first, q = y.first;
  const bool less = b->format == UNSIGNED ? p < q : x.first < y.first;
  if (op == MPI_SUM) return (Value){p + q, x.second + y.second};
  if (op == MPI_PROD) return (Value){p * q - x.second * y.second, p * y.second + x.second * q};
  if (op == MPI_MIN || op == MPI_MAX) return less == (op == MPI_MIN) ? x : y;
  if (op == MPI_MINLOC || op == MPI_MAXLOC) return (p == q ? x.second < y.second : less == (op == MPI_MINLOC)) ? x : y;
  if (is_logical(op)) return (Value){op == MPI_LAND ? p && q : op == MPI_LOR ? p || q : !p != !q};
  return (Value){op == MPI_BAND ? p & q : op == MPI_BOR ? p | q : p ^ q};
}

static int second_offset(const Basic* b) { return b->int_location && b->size < 4 ? 4 : b->size; }

static void write_basic(const Element* e, void* to, int n, uint32_t stream, int first, int last) {
  const Basic* b = e->detail;
  for (int i = 0; i < n; i++) {
    unsigned char* at = (unsigned char*)to + (size_t)i * e->width;
    Value all = contribution(b, e->op, stream, first, i);
    for (int from = first + 1; from <= last; from++)
      all = combine(b, e->op, all, contribution(b, e->op, stream, from, i));
    store(at, b->format, b->size, all.first);
    if (b->numbers == 2)
      store(at + second_offset(b), b->int_location ? SIGNED : b->format, b->int_location ? 4 : b->size, all.second);
  }
}

/* Overwrites the bytes from..to of each element, in a buffer and in what is wanted of it. */
static void overwrite(const Buffer* buffer, int width, int from, int to, int value) {
  for (size_t at = 0; from < to && at < buffer->bytes; at += width) {
    memset(buffer->data + at + from, value, to - from);
    memset(buffer->want + at + from, value, to - from);
  }
}

static void run_basic(Element element, MPI_Comm comm, int kind, int n, unsigned salt) {
  const Basic* b = element.detail;
  Call call;
  prepare_with(element, &call, comm, kind, n, (int)(salt % 1024), mix(salt, 1) % 4 ? 0 : IN_PLACE, salt);
  if (b->int_location) { /* the input's padding must not reach the output */
    overwrite(&call.in, element.width, b->size, second_offset(b), 0x11);
    overwrite(&call.in, element.width, second_offset(b) + 4, element.width, 0x11);
  }
  start(&call);
  if (b->format == LONG_REAL && LDBL_MANT_DIG == 64) /* only ten bytes of each number count */
    for (int k = 0; k < (b->int_location ? 1 : b->numbers); k++)
      overwrite(&call.out, element.width, k * b->size + 10, (k + 1) * b->size, 0);
  finish(&call);
}

static void try_operations(Basic b, unsigned salt) {
  const struct {
    MPI_Op op;
    int family;
  } operations[] = {{MPI_SUM, ADDS},     {MPI_PROD, ADDS},   {MPI_MIN, ORDERS},     {MPI_MAX, ORDERS},
                    {MPI_LAND, DECIDES}, {MPI_LOR, DECIDES}, {MPI_LXOR, DECIDES},   {MPI_BAND, MASKS},
                    {MPI_BOR, MASKS},    {MPI_BXOR, MASKS},  {MPI_MINLOC, LOCATES}, {MPI_MAXLOC, LOCATES}};
  MPI_Aint lower, extent;
  MPI_Type_get_extent(b.type, &lower, &extent);
  MPI_Type_size(b.type, &b.size);
  b.size = b.int_location ? b.size - 4 : b.size / b.numbers;
  for (int k = 0; k < LENGTH(operations) && !anyone(complained); k++) {
    if (!(operations[k].family & b.operations)) continue;
    const Element element = {b.type, operations[k].op, (int)extent, write_basic, &b};
    MPI_Comm comm = duplicate(WORLD);
    for (int call = 0; call < 11; call++) {
      const int kind = call == 10 ? BCAST + draw(&salt, 10) : REDUCE + (call + k) % 6;
      run_basic(element, comm, kind, call == 9 ? 20000 / element.width + draw(&salt, 99) : 1 + draw(&salt, 70), salt);
    }
    MPI_Comm_free(&comm);
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(b.type, name, &(int){0});
    if (complained) printf("rank %d failed on %s with operation %d\n", rank, name, k);
  }
}

#define FAMILY(operations, format, numbers, int_location, ...)                                              \
  do {                                                                                                      \
    const MPI_Datatype types[] = {__VA_ARGS__};                                                             \
    for (int t = 0; t < LENGTH(types); t++)                                                                 \
      if (types[t] != MPI_DATATYPE_NULL)                                                                    \
        try_operations((Basic){types[t], operations, format, numbers, int_location, 0}, __LINE__ * 16 + t); \
  } while (0)

CASE(integer_types) {
  FAMILY(C_INTEGER, SIGNED, 1, false, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
         MPI_INT16_T, MPI_INT32_T, MPI_INT64_T);
  FAMILY(C_INTEGER, UNSIGNED, 1, false, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
         MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T);
  FAMILY(INTEGER, SIGNED, 1, false, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_AINT,
         MPI_OFFSET, MPI_COUNT);
  FAMILY(MASKS, UNSIGNED, 1, false, MPI_BYTE);
  FAMILY(DECIDES, TRUTH, 1, false, MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL);
}

CASE(floating_types) {
  FAMILY(FLOATING, REAL, 1, false, MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4, MPI_REAL8);
  FAMILY(FLOATING, LONG_REAL, 1, false, MPI_LONG_DOUBLE);
  FAMILY(ADDS, REAL, 2, false, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
         MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
  FAMILY(ADDS, LONG_REAL, 2, false, MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
#if defined(MPI_REAL16) && defined(MPI_COMPLEX32)
  FAMILY(FLOATING, REAL, 1, false, MPI_REAL16);
  FAMILY(ADDS, REAL, 2, false, MPI_COMPLEX32);
#endif
}

CASE(pair_types) {
  FAMILY(LOCATES, SIGNED, 2, true, MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT, MPI_2INTEGER);
  FAMILY(LOCATES, REAL, 2, true, MPI_FLOAT_INT, MPI_DOUBLE_INT);
  FAMILY(LOCATES, LONG_REAL, 2, true, MPI_LONG_DOUBLE_INT);
  FAMILY(LOCATES, REAL, 2, false, MPI_2REAL, MPI_2DOUBLE_PRECISION);
}

CASE(fortran_kinds) {
  MPI_Datatype integer, real, complex;
  MPI_Type_create_f90_integer(12, &integer);
  MPI_Type_create_f90_real(12, MPI_UNDEFINED, &real);
  MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &complex);
  FAMILY(INTEGER, SIGNED, 1, false, integer);
  FAMILY(FLOATING, REAL, 1, false, real);
  FAMILY(ADDS, REAL, 2, false, complex);
}
