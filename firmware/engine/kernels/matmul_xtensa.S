/* qp_product_fast for the ESP32-S3 and for QEMU: the forward, input-gradient and weight-gradient
 * products, in tiles of 2 rows by 4 columns.
 *
 * A step of k is 6 loads and 8 fused multiply-adds in a zero-overhead loop: 1.75 instructions for
 * each multiply-add. Eight accumulators keep a sum's next turn beyond the FPU's latency of about
 * four cycles, and no loaded register is read within the next two instructions. A 3 by 4 tile
 * would need fewer loads, but leaves too few of the 16 registers to hide their latency. */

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

#define product a2
#define c_upper a3 /* the tile's two rows of C */
#define c_lower a4
#define a_rows a5 /* the first of its two rows of A */
#define a_upper a6
#define a_lower a7
#define depth a12
#define c_end a13
#define a_row_bytes a14
#define rows_left a15

/* f0-f3 and f4-f7 sum the upper and the lower row; f8 and f9 hold A; f10-f13 hold B. */

    .macro begin_tile add
    .if \add
    lsi     f0, c_upper, 0
    lsi     f4, c_lower, 0
    lsi     f1, c_upper, 4
    lsi     f5, c_lower, 4
    lsi     f2, c_upper, 8
    lsi     f6, c_lower, 8
    lsi     f3, c_upper, 12
    lsi     f7, c_lower, 12
    .else
    .irp sum, f0, f4, f1, f5, f2, f6, f3, f7
    const.s \sum, 0
    .endr
    .endif
    mov     a_upper, a_rows
    add     a_lower, a_rows, a_row_bytes
    .endm

/* Column 0 comes last, because its load and its store are the ones that move the pointers. */
    .macro multiply_add
    madd.s  f1, f8, f11
    madd.s  f5, f9, f11
    madd.s  f2, f8, f12
    madd.s  f6, f9, f12
    madd.s  f3, f8, f13
    madd.s  f7, f9, f13
    madd.s  f0, f8, f10
    madd.s  f4, f9, f10
    .endm

    .macro store_tile
    ssi     f1, c_upper, 4
    ssi     f5, c_lower, 4
    ssi     f2, c_upper, 8
    ssi     f6, c_lower, 8
    ssi     f3, c_upper, 12
    ssi     f7, c_lower, 12
    ssip    f0, c_upper, 16
    ssip    f4, c_lower, 16
    .endm

/* Leaves B's address in a8. */
    .macro begin_row_pair
    l32i    c_lower, product, C_ROW
    l32i    c_end, product, N
    l32i    a8, product, B
    addx4   c_lower, c_lower, c_upper
    addx4   c_end, c_end, c_upper
    .endm

    .macro end_row_pair again
    l32i    a_upper, product, C_ROW
    l32i    a_lower, product, N
    addx2   a_rows, a_row_bytes, a_rows
    addi    rows_left, rows_left, -2
    sub     a_upper, a_upper, a_lower
    addx4   c_upper, a_upper, c_lower
    bnez    rows_left, \again
    retw
    .endm

/* Forward (x w) and weight gradient (x^T dy): a tile's columns lie side by side in B, and the two
 * differ only in A's strides. a8: the tile's place in B; a9 walks down from it; a10, a11: bytes
 * from one step of k to the next, in A and in B. */
    .macro columns_adjacent add
.Lrows\@:
    begin_row_pair
.Ltile\@:
    begin_tile \add
    mov     a9, a8
    loop    depth, .Lsummed\@
    lsxp    f8, a_upper, a10
    lsxp    f9, a_lower, a10
    lsi     f11, a9, 4
    lsi     f12, a9, 8
    lsi     f13, a9, 12
    lsxp    f10, a9, a11
    multiply_add
.Lsummed\@:
    store_tile
    addi    a8, a8, 16
    bne     c_upper, c_end, .Ltile\@
    end_row_pair .Lrows\@
    .endm

/* Input gradient (dy w^T): k runs along the rows of A and of B. a8-a11 walk four rows of B. */
    .macro depth_adjacent add
.Lrows\@:
    begin_row_pair
.Ltile\@:
    l32i    a11, product, B_COLUMN
    begin_tile \add
    addx4   a9, a11, a8
    addx4   a10, a11, a9
    addx4   a11, a11, a10
    loop    depth, .Lsummed\@
    lsip    f8, a_upper, 4
    lsip    f9, a_lower, 4
    lsip    f11, a9, 4
    lsip    f12, a10, 4
    lsip    f13, a11, 4
    lsip    f10, a8, 4
    multiply_add
.Lsummed\@:
    l32i    a8, product, B_COLUMN
    store_tile
    sub     a8, a8, depth
    addx4   a8, a8, a11
    bne     c_upper, c_end, .Ltile\@
    end_row_pair .Lrows\@
    .endm

    .text
    .global qp_product_fast
    .type   qp_product_fast, @function
    .p2align 2
qp_product_fast:
    entry   a1, 32
    l32i    a_row_bytes, product, A_ROW
    l32i    a10, product, A_DEPTH
    l32i    a11, product, B_DEPTH
    l32i    a8, product, B_COLUMN
    l32i    a9, product, ADD
    l32i    c_upper, product, C
    l32i    a_rows, product, A
    l32i    depth, product, K
    l32i    rows_left, product, M
    slli    a_row_bytes, a_row_bytes, 2
    slli    a10, a10, 2
    slli    a11, a11, 2
    addi    a8, a8, -1
    bnez    a8, .Ltransposed
    bnez    a9, .Ladd
    columns_adjacent 0
.Ladd:
    columns_adjacent 1
.Ltransposed:
    bnez    a9, .Ladd_transposed
    depth_adjacent 0
.Ladd_transposed:
    depth_adjacent 1
    .size   qp_product_fast, . - qp_product_fast
