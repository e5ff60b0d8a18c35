#undef assert
#ifdef NDEBUG
#define assert(ok) ((void)0)
#else
_Noreturn void __assert_fail(const char *condition, const char *file, unsigned line);
#define assert(ok) ((ok) ? (void)0 : __assert_fail(#ok, __FILE__, __LINE__))
#endif
#define static_assert _Static_assert
