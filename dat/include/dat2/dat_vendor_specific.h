/* The place that DAT reserves for vendors' additions. Dapple's are in <dat2/dapple.h>. */
#ifndef _DAT_VENDOR_SPECIFIC_H_
#define _DAT_VENDOR_SPECIFIC_H_
#endif
