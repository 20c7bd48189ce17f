/* qp_product_fast for the ESP32-S3 and for QEMU: the forward, input-gradient and weight-gradient
 * products, two rows of C at a time.
 *
 * Each dozen columns is two tiles of 2 by 6, where a step of k is 8 loads and 12 fused
 * multiply-adds in a zero-overhead loop: 1.67 instructions for each. The rest is tiles of 2 by 4,
 * at 1.75. A sum's next turn is far beyond the FPU's latency of about four cycles, and no loaded
 * float is read within the next two instructions. A 3 by 4 tile would need one load fewer, but
 * has no register left to load ahead into, and so would stall three times. */

/* The fields of qp_product. */
#define C 0
#define A 4
#define B 8
#define C_ROW 12
#define A_ROW 16
#define A_DEPTH 20
#define B_DEPTH 24
#define B_COLUMN 28
#define M 32
#define N 36
#define K 40
#define ADD 44

/* On the stack. */
#define ROWS_LEFT 0
#define DOZENS_BYTES 4 /* how much of a row of C the wide tiles cover, */
#define REST_BYTES 8   /* and the narrow ones */

#define product a2
#define c_upper a3 /* the tile's two rows of C */
#define c_lower a4
#define a_rows a5 /* the first of its two rows of A */
#define a_upper a6
#define a_lower a7
#define b_tile a8 /* its first column of B */
#define depth a12
#define c_end a13

/* f0-f5 sum the upper row and f6-f11 the lower. f12 and f13 hold A, and B alternates between f14
 * and f15. Column 0 always comes last, since its load and store are the ones that move pointers. */

    .macro begin_column add, upper, lower, offset
    .if \add
    lsi     \upper, c_upper, \offset
    lsi     \lower, c_lower, \offset
    .else
    const.s \upper, 0
    const.s \lower, 0
    .endif
    .endm

    .macro begin_tile add, columns
    l32i    a_lower, product, A_ROW
    begin_column \add, f1, f7, 4
    begin_column \add, f2, f8, 8
    begin_column \add, f3, f9, 12
    .if \columns == 6
    begin_column \add, f4, f10, 16
    begin_column \add, f5, f11, 20
    .endif
    begin_column \add, f0, f6, 0
    mov     a_upper, a_rows
    addx4   a_lower, a_lower, a_rows
    .endm

    .macro multiply_add upper, lower, b
    madd.s  \upper, f12, \b
    madd.s  \lower, f13, \b
    .endm

    .macro store_column upper, lower, offset
    ssi     \upper, c_upper, \offset
    ssi     \lower, c_lower, \offset
    .endm

    .macro store_tile columns
    store_column f1, f7, 4
    store_column f2, f8, 8
    store_column f3, f9, 12
    .if \columns == 6
    store_column f4, f10, 16
    store_column f5, f11, 20
    .endif
    ssip    f0, c_upper, 4 * \columns
    ssip    f6, c_lower, 4 * \columns
    .endm

/* Forward (x w) and weight gradient (x^T dy): a tile's columns lie side by side in B, and the two
 * differ only in A's strides. a9 walks down B; a10 and a11 are the bytes from one step of k to the
 * next in A and in B. */
    .macro adjacent_tile add, columns
    mov     a9, b_tile
    begin_tile \add, \columns
    loop    depth, .Lsummed\@
    lsi     f14, a9, 4
    lsxp    f12, a_upper, a10
    lsxp    f13, a_lower, a10
    lsi     f15, a9, 8
    multiply_add f1, f7, f14
    lsi     f14, a9, 12
    multiply_add f2, f8, f15
    .if \columns == 6
    lsi     f15, a9, 16
    multiply_add f3, f9, f14
    lsi     f14, a9, 20
    multiply_add f4, f10, f15
    lsxp    f15, a9, a11
    multiply_add f5, f11, f14
    .else
    lsxp    f15, a9, a11
    multiply_add f3, f9, f14
    .endif
    multiply_add f0, f6, f15
.Lsummed\@:
    addi    b_tile, b_tile, 4 * \columns
    store_tile \columns
    .endm

/* Input gradient (dy w^T): k runs along the rows of A and of B. Each column has its own pointer
 * into B: b_tile, a9, a10, a11, and in a wide tile a14 and a15. */
    .macro transposed_tile add, columns
    l32i    a15, product, B_COLUMN
    begin_tile \add, \columns
    addx4   a9, a15, b_tile
    addx4   a10, a15, a9
    addx4   a11, a15, a10
    .if \columns == 6
    addx4   a14, a15, a11
    addx4   a15, a15, a14
    .endif
    loop    depth, .Lsummed\@
    lsip    f14, a9, 4
    lsip    f12, a_upper, 4
    lsip    f13, a_lower, 4
    lsip    f15, a10, 4
    multiply_add f1, f7, f14
    lsip    f14, a11, 4
    multiply_add f2, f8, f15
    .if \columns == 6
    lsip    f15, a14, 4
    multiply_add f3, f9, f14
    lsip    f14, a15, 4
    multiply_add f4, f10, f15
    lsip    f15, b_tile, 4
    multiply_add f5, f11, f14
    .else
    lsip    f15, b_tile, 4
    multiply_add f3, f9, f14
    .endif
    multiply_add f0, f6, f15
.Lsummed\@:
    /* The next tile's first column begins one stride after this tile's last did. */
    l32i    b_tile, product, B_COLUMN
    store_tile \columns
    sub     b_tile, b_tile, depth
    .if \columns == 6
    addx4   b_tile, b_tile, a15
    .else
    addx4   b_tile, b_tile, a11
    .endif
    .endm

/* Tiles of one width, for the number of bytes in c_end. */
    .macro tiles tile, add, columns
    beqz    c_end, .Ldone\@
    add     c_end, c_end, c_upper
.Lnext\@:
    \tile   \add, \columns
    sub     a_upper, c_end, c_upper
    bnez    a_upper, .Lnext\@
.Ldone\@:
    .endm

    .macro whole_product tile, add
.Lrow_pair\@:
    l32i    c_lower, product, C_ROW
    l32i    c_end, a1, DOZENS_BYTES
    l32i    b_tile, product, B
    addx4   c_lower, c_lower, c_upper
    tiles   \tile, \add, 6
    l32i    a9, a1, ROWS_LEFT
    l32i    c_end, a1, REST_BYTES
    addi    a9, a9, -2
    s32i    a9, a1, ROWS_LEFT
    tiles   \tile, \add, 4
    l32i    a_upper, product, C_ROW
    l32i    a_lower, product, N
    l32i    c_end, product, A_ROW
    l32i    a9, a1, ROWS_LEFT
    sub     a_upper, a_upper, a_lower
    addx4   c_upper, a_upper, c_lower
    addx8   a_rows, c_end, a_rows
    bnez    a9, .Lrow_pair\@
    retw
    .endm

    .text
    .global qp_product_fast
    .type   qp_product_fast, @function
    .p2align 2
qp_product_fast:
    entry   a1, 48
    l32i    a8, product, N
    l32i    a9, product, M
    movi    a10, 12
    remu    a10, a8, a10
    s32i    a9, a1, ROWS_LEFT
    sub     a8, a8, a10
    slli    a8, a8, 2
    slli    a10, a10, 2
    s32i    a8, a1, DOZENS_BYTES
    s32i    a10, a1, REST_BYTES

    l32i    a10, product, A_DEPTH
    l32i    a11, product, B_DEPTH
    l32i    a8, product, B_COLUMN
    l32i    a9, product, ADD
    l32i    c_upper, product, C
    l32i    a_rows, product, A
    l32i    depth, product, K
    slli    a10, a10, 2
    slli    a11, a11, 2
    addi    a8, a8, -1
    bnez    a8, .Ltransposed
    bnez    a9, .Ladd
    whole_product adjacent_tile, 0
.Ladd:
    whole_product adjacent_tile, 1
.Ltransposed:
    bnez    a9, .Ladd_transposed
    whole_product transposed_tile, 0
.Ladd_transposed:
    whole_product transposed_tile, 1
    .size   qp_product_fast, . - qp_product_fast
