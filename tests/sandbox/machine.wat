;; A class whose state lies in every place that a guest has: its data, the rest of its memory,
;; globals of each type, the size of its memory and its table of handles.
(component
  (type $machine (resource (rep i32)))
  (type $token (resource (rep i32)))
  (core func $new-machine (canon resource.new $machine))
  (core func $new (canon resource.new $token))
  (core func $rep (canon resource.rep $token))
  (core func $drop (canon resource.drop $token))

  ;; One module defines the state, and another changes it.
  (core module $state
    (memory (export "memory") 4)
    (global (export "shared") (mut i32) (i32.const 7))
    (data (i32.const 4096) "the data of a new instance")
    (data (i32.const 70000) "and some more of it"))
  (core instance $state (instantiate $state))

  (core module $code
    (import "state" "memory" (memory 4))
    (import "state" "shared" (global $shared (mut i32)))
    (import "handles" "new-machine" (func $new-machine (param i32) (result i32)))
    (import "handles" "new" (func $new (param i32) (result i32)))
    (import "handles" "rep" (func $rep (param i32) (result i32)))
    (import "handles" "drop" (func $drop (param i32)))
    (global $wide (mut i64) (i64.const -1))
    (global $single (mut f32) (f32.const 1.5))
    (global $double (mut f64) (f64.const -2.5))

    ;; The first 64 bytes hold 16 handles.
    (func $start (i32.store (i32.const 0) (call $new (i32.const 99))))
    (start $start)

    (func (export "create") (result i32) (call $new-machine (i32.const 1234)))

    (func $step (export "step") (param $self i32) (param $kind i32) (param $n i32) (result i64)
      (local $slot i32)
      (if (i32.eq (local.get $kind) (i32.const 0)) (then
        (i32.store8
          (i32.add (i32.const 64) (i32.rem_u (local.get $n) (i32.sub (call $size) (i32.const 64))))
          (i32.or (local.get $n) (i32.const 1)))))
      (if (i32.eq (local.get $kind) (i32.const 1)) (then
        (global.set $shared (i32.sub (global.get $shared) (local.get $n)))
        (global.set $wide (i64.mul (global.get $wide) (i64.const 0x1234567891)))
        (global.set $single (f32.add (global.get $single) (f32.convert_i32_u (local.get $n))))
        (global.set $double (f64.div (global.get $double) (f64.const 3)))))
      (if (i32.eq (local.get $kind) (i32.const 2)) (then
        (local.set $slot (i32.shl (i32.and (local.get $n) (i32.const 15)) (i32.const 2)))
        (if (i32.load (local.get $slot))
          (then
            (call $drop (i32.load (local.get $slot)))
            (i32.store (local.get $slot) (i32.const 0)))
          (else (i32.store (local.get $slot) (call $new (local.get $n)))))))
      (if (i32.eq (local.get $kind) (i32.const 3)) (then (drop (memory.grow (i32.const 1)))))
      ;; Erases the data.
      (if (i32.eq (local.get $kind) (i32.const 4)) (then
        (memory.fill (i32.const 4096) (i32.const 0) (i32.const 70000))))
      (if (i32.eq (local.get $kind) (i32.const 5)) (then unreachable))
      (i64.add (call $digest) (i64.extend_i32_u (local.get $self))))

    ;; Gives what it finds, with the number of its next handle, and then changes all that it can.
    (func (export "spoil") (param $self i32) (param $last i32) (result i64)
      (local $found i64) (local $n i32)
      (local.set $found (call $mix (call $digest) (i64.extend_i32_u (call $new (i32.const 0)))))
      (memory.fill (i32.const 64) (i32.const 0xa5) (i32.sub (call $size) (i32.const 64)))
      (loop $more
        (drop (call $step (local.get $self) (i32.const 1) (local.get $n)))
        (drop (call $step (local.get $self) (i32.const 2) (i32.mul (local.get $n) (i32.const 5))))
        (br_if $more (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 23))))
      (drop (call $step (local.get $self) (local.get $last) (i32.const 0)))
      (local.get $found))

    (func $size (result i32) (i32.shl (memory.size) (i32.const 16)))

    (func $mix (param $sum i64) (param $more i64) (result i64)
      (i64.mul (i64.xor (i64.rotl (local.get $sum) (i64.const 5)) (local.get $more))
               (i64.const 0x517cc1b727220a95)))

    (func $digest (result i64)
      (local $at i32) (local $sum i64)
      (local.set $sum (call $mix (global.get $wide) (i64.reinterpret_f64 (global.get $double))))
      (local.set $sum (call $mix (local.get $sum) (i64.extend_i32_u (global.get $shared))))
      (local.set $sum
        (call $mix (local.get $sum) (i64.extend_i32_u (i32.reinterpret_f32 (global.get $single)))))
      (loop $handles
        (if (i32.load (local.get $at)) (then
          (local.set $sum (call $mix (local.get $sum) (i64.extend_i32_u
            (i32.add (local.get $at) (call $rep (i32.load (local.get $at)))))))))
        (br_if $handles
          (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 64))))
      (loop $memory
        (local.set $sum (call $mix (local.get $sum) (i64.load (local.get $at))))
        (br_if $memory (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (call $size))))
      (local.get $sum)))

  (core instance $code (instantiate $code
    (with "state" (instance $state))
    (with "handles" (instance
      (export "new-machine" (func $new-machine))
      (export "new" (func $new))
      (export "rep" (func $rep))
      (export "drop" (func $drop))))))

  (export $class "machine" (type $machine))
  (func (export "[constructor]machine") (result (own $class)) (canon lift (core func $code "create")))
  (func (export "[method]machine.step")
    (param "self" (borrow $class)) (param "kind" u32) (param "n" u32) (result u64)
    (canon lift (core func $code "step")))
  (func (export "[method]machine.spoil") (param "self" (borrow $class)) (param "last" u32) (result u64)
    (canon lift (core func $code "spoil"))))
