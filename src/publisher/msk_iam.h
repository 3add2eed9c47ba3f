/*
 * msk_iam.h
 *		Makes the tokens with which Amazon MSK lets an IAM identity in.
 */
#ifndef PUBLISHER_MSK_IAM_H
#define PUBLISHER_MSK_IAM_H

#include "publisher/token.h"

/* The kafka.sasl.aws.* options. Each is NULL if it is unset, and the environment then decides. */
typedef struct AwsSettings
{
	const char *region;
	const char *credentials_file;
	const char *profile;
	const char *web_identity_file;
	const char *role;
	const char *sts_url;
	const char *ca_file;
} AwsSettings;

/* This behaves as the functions of token.h do. */
extern bool msk_iam_token(const AwsSettings *settings, Token *token, char problem[MESSAGE_SIZE]);

#endif
