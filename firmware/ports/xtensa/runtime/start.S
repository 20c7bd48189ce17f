/* What a bare Xtensa core needs before it can run C with the windowed calling convention. */

#define STACK_BYTES 0x40000
#define PS_WINDOWS_ON (1 << 18)
#define PS_USER_VECTORS (1 << 5)

/* Stores or loads (op) registers first to last at 4-byte steps from base + offset. */
.macro transfer op, base, offset, first, last
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    .if (\n >= \first) && (\n <= \last)
    \op a\n, \base, \offset + 4 * (\n - \first)
    .endif
    .endr
.endm

/* Makes the current window the only one, on an empty stack, and leaves exception mode. */
.macro fresh_stack
    movi a2, 0
    wsr a2, windowbase
    rsync
    movi a2, 1
    wsr a2, windowstart
    l32r a1, .Lstack_pointer
    /* Spilling a frame reads its caller's stack pointer, so the first frame gets one too. */
    addi a2, a1, 48
    addi a3, a1, -16
    s32i a2, a3, 4
    l32r a2, .Lstatus
    wsr a2, ps
    rsync
.endm

    .section .literal, "ax"
    .p2align 2
.Lstack_pointer: .long stack_end - 64
.Lstatus:        .long PS_WINDOWS_ON | PS_USER_VECTORS
.Lvectors:       .long vectors
.Lmain:          .long main
.Lexit:          .long semihosting_exit
.Lreport_fault:  .long report_fault
.Ldescend:       .long descend

/* The architecture fixes these offsets. A frame's a0 to a3 are saved below its callee's stack
 * pointer, and its other registers below its caller's. */
    .section .vectors, "ax"
    .p2align 10
vectors:
    transfer s32e, a5, -16, 0, 3
    rfwo
    .org 0x40
    transfer l32e, a5, -16, 0, 3
    rfwu

    .org 0x80
    transfer s32e, a9, -16, 0, 3
    l32e a0, a1, -12
    transfer s32e, a0, -32, 4, 7
    rfwo
    .org 0xc0
    transfer l32e, a9, -16, 0, 3
    l32e a7, a1, -12
    transfer l32e, a7, -32, 4, 7
    rfwu

    .org 0x100
    transfer s32e, a13, -16, 0, 3
    l32e a0, a1, -12
    transfer s32e, a0, -48, 4, 11
    rfwo
    .org 0x140
    transfer l32e, a13, -16, 0, 3
    l32e a11, a1, -12
    transfer l32e, a11, -48, 4, 11
    rfwu

    .org 0x300 /* kernel exception */
    j fault
    .org 0x340 /* user exception */
    j fault
    .org 0x3c0 /* double exception */
    j fault

    .text
    .global _start
    .p2align 2
_start:
    l32r a2, .Lvectors
    wsr a2, vecbase
    movi a2, -1
    wsr a2, cpenable /* the floating-point unit is a coprocessor */
    fresh_stack
    l32r a8, .Lmain
    callx8 a8
    l32r a8, .Lexit /* main's result, in a10, is the argument */
    callx8 a8

    .p2align 2
fault:
    fresh_stack
    rsr a10, exccause
    rsr a11, epc1
    rsr a12, excvaddr
    l32r a8, .Lreport_fault
    callx8 a8

/* int semihosting_call(int service, uintptr_t a, uintptr_t b, uintptr_t c) */
    .global semihosting_call
    .p2align 2
semihosting_call:
    entry a1, 32
    .byte 0x00, 0x51, 0x00 /* simcall, which llvm-mc does not know */
    retw.n

/* void counter_spill_windows(void): calls itself until it has been round all 64 registers. */
    .global counter_spill_windows
    .p2align 2
counter_spill_windows:
    entry a1, 32
    movi a10, 8
    l32r a8, .Ldescend
    callx8 a8
    retw.n

    .p2align 2
descend:
    entry a1, 32
    beqz a2, 1f
    addi a10, a2, -1
    l32r a8, .Ldescend
    callx8 a8
1:  retw.n

/* QEMU starts here and not at the ELF's entry point. */
    .section .reset, "ax"
    j 2f
    .p2align 2
1:  .long _start
2:  l32r a2, 1b
    jx a2

    .section .stack, "aw", @nobits
    .p2align 4
    .space STACK_BYTES
stack_end:
